//! The front end that lets an editor drive cxagent over the Agent Client Protocol.
