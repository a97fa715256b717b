//! The one way in which cxagent builds an HTTP client: proxies, certificate roots and loopback.
