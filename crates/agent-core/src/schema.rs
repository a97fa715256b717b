//! Making a JSON Schema simple enough for every server.
