-- Raise SCHEMA_VERSION with any change here, or in what is counted. An index of another version is rebuilt.

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    -- The log's size and time of change when it was last read, and where its last whole line ended.
    bytes INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    read_to INTEGER NOT NULL,
    folder BLOB NOT NULL,
    -- NULL until the user has written.
    title TEXT,
    time INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    unfinished INTEGER NOT NULL,
    -- JSON: the tool of each call that has no result yet.
    open_calls TEXT NOT NULL,
    -- JSON: its present step, verdict and cost.
    progress TEXT NOT NULL
) WITHOUT ROWID;

-- The beginnings of messages and answers, in lower case.
CREATE TABLE texts (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL
);
CREATE INDEX texts_by_session ON texts (session);

-- A slot is the start of a quarter of an hour, which lies within one day in every time zone.
CREATE TABLE spend (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    slot INTEGER NOT NULL,
    model TEXT NOT NULL,
    by_worker INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    cache_written INTEGER NOT NULL,
    cost REAL NOT NULL
);
CREATE INDEX spend_by_session ON spend (session);

CREATE TABLE tools (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    slot INTEGER NOT NULL,
    tool TEXT NOT NULL,
    calls INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    characters INTEGER NOT NULL
);
CREATE INDEX tools_by_session ON tools (session);

CREATE TABLE activity (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    slot INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    decisions INTEGER NOT NULL,
    asked INTEGER NOT NULL,
    by_rule INTEGER NOT NULL,
    denied INTEGER NOT NULL
);
CREATE INDEX activity_by_session ON activity (session);

-- One row: the time up to which the three tables above leave records out.
CREATE TABLE cleared (time INTEGER NOT NULL);
INSERT INTO cleared VALUES (0);
