//! The front end that runs one goal of cxagent with no window.
