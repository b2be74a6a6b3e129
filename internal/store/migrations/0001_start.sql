-- Times are microseconds since 1970. A record is JSON; the columns beside it
-- are copies of the fields that queries select by.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value {bytes} NOT NULL
);

CREATE TABLE leases (
    hub     TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- What replicas may do only so often between them, such as a caller's requests.
CREATE TABLE allowances (
    name     TEXT PRIMARY KEY,
    refilled BIGINT NOT NULL
);

-- Which replica has each connected agent's socket. changed is the id of the
-- transaction that last wrote the row.
CREATE TABLE presence (
    owner    TEXT NOT NULL,
    name     TEXT NOT NULL,
    epoch    BIGINT NOT NULL,
    hub      TEXT NOT NULL,
    instance TEXT NOT NULL,
    leaving  BIGINT NOT NULL,
    circuit  TEXT NOT NULL,
    ended    BIGINT NOT NULL,
    changed  BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);
CREATE INDEX presence_by_change ON presence (changed);

CREATE TABLE api_keys (
    id     TEXT PRIMARY KEY,
    hash   TEXT NOT NULL UNIQUE,
    record {bytes} NOT NULL
);

-- Browsers that are signed in to the console, and links that would sign one in.
CREATE TABLE sign_ins (
    hash      TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    expires   BIGINT NOT NULL,
    record    {bytes} NOT NULL
);
CREATE INDEX sign_ins_by_principal ON sign_ins (principal, expires);

-- The fleet at revision R is each name's latest row up to R.
CREATE TABLE agent_revisions (
    revision BIGINT PRIMARY KEY,
    name     TEXT NOT NULL,
    record   {bytes} NOT NULL
);
CREATE INDEX agent_revisions_by_name ON agent_revisions (name, revision);

CREATE TABLE trust (
    agent   TEXT PRIMARY KEY,
    trust   DOUBLE PRECISION NOT NULL,
    updated BIGINT NOT NULL
);

-- The line for each agent that has a limit, on a shared database.
CREATE TABLE tickets (
    id    {serial},
    agent TEXT NOT NULL,
    task  TEXT NOT NULL UNIQUE
);
CREATE INDEX tickets_by_agent ON tickets (agent, id);

-- The key is a digest of the encoder's id and the text.
CREATE TABLE vectors (
    id     TEXT PRIMARY KEY,
    vector {bytes} NOT NULL
);

-- What routing has learned. The one row of learned_in_force names a revision, or
-- is empty for the cards alone.
CREATE TABLE learned (
    id       {serial},
    name     TEXT NOT NULL UNIQUE,
    record   {bytes} NOT NULL,
    lessons  {bytes} NOT NULL,
    material {bytes} NOT NULL
);
CREATE TABLE learned_in_force (name TEXT PRIMARY KEY);
INSERT INTO learned_in_force (name) VALUES ('');

CREATE TABLE feedback (
    task    TEXT PRIMARY KEY,
    author  TEXT NOT NULL,
    created BIGINT NOT NULL,
    record  {bytes} NOT NULL
);

CREATE TABLE tasks (
    id          TEXT PRIMARY KEY,
    version     BIGINT NOT NULL,
    caller      TEXT NOT NULL,
    session     TEXT NOT NULL,
    state       TEXT NOT NULL,
    agent       TEXT NOT NULL,
    owner       TEXT NOT NULL,
    updated     BIGINT NOT NULL,
    -- These three are null unless the task was delegated.
    parent      TEXT,
    tree        TEXT,
    fingerprint TEXT,
    -- What is unusual in its decisions, as bits, and the erasable start of its text.
    marks       BIGINT NOT NULL,
    asked       TEXT NOT NULL,
    record      {bytes} NOT NULL
);
CREATE INDEX tasks_by_time ON tasks (updated, id);
CREATE INDEX tasks_by_caller ON tasks (caller, updated, id);
CREATE INDEX tasks_by_session ON tasks (session, updated, id);
CREATE INDEX tasks_by_state ON tasks (state, updated, id) WHERE state <> 'completed';
CREATE INDEX tasks_by_marks ON tasks (updated, id) WHERE marks <> 0;
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_tree ON tasks (tree, updated) WHERE tree IS NOT NULL;

CREATE TABLE messages (
    caller TEXT NOT NULL,
    id     TEXT NOT NULL,
    task   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (caller, id)
) {clustered};

CREATE TABLE payloads (
    task    TEXT NOT NULL,
    version BIGINT NOT NULL,
    salt    {bytes} NOT NULL,
    body    {bytes} NOT NULL,
    PRIMARY KEY (task, version)
);

-- The id only names a row. The sequencer gives the order, in position.
CREATE TABLE ledger (
    id       {serial},
    position BIGINT,
    task     TEXT NOT NULL,
    payload  BIGINT,
    body     {bytes} NOT NULL,
    -- The erasable text that the entry has a digest of, after its salt.
    quotes   {bytes}
);
CREATE INDEX ledger_by_task ON ledger (task);
CREATE UNIQUE INDEX ledger_by_position ON ledger (position);

-- The Merkle tree's hashes at every eighth level, 256 to a row.
CREATE TABLE ledger_tiles (
    level  BIGINT NOT NULL,
    number BIGINT NOT NULL,
    hashes {bytes} NOT NULL,
    PRIMARY KEY (level, number)
);

-- A plan's progress after its latest round.
CREATE TABLE plans (
    task   TEXT PRIMARY KEY,
    round  BIGINT NOT NULL,
    record {bytes} NOT NULL
);

-- What the planner knows of each agent, and what each task added to that.
CREATE TABLE evidence (
    agent  TEXT PRIMARY KEY,
    record {bytes} NOT NULL
);
CREATE TABLE outcomes (
    task   TEXT PRIMARY KEY,
    record {bytes} NOT NULL
);

CREATE TABLE outbox (
    id      {serial},
    queue   TEXT NOT NULL,
    task    TEXT NOT NULL,
    created BIGINT NOT NULL,
    due     BIGINT NOT NULL,
    tries   BIGINT NOT NULL,
    body    {bytes} NOT NULL
);
CREATE INDEX outbox_by_queue ON outbox (queue, id, due);
CREATE INDEX outbox_by_task ON outbox (task);

CREATE TABLE policies (
    revision TEXT PRIMARY KEY,
    record   {bytes} NOT NULL
);

CREATE TABLE senders (
    name      TEXT PRIMARY KEY,
    debt      DOUBLE PRECISION NOT NULL,
    since     BIGINT NOT NULL,
    halted_by TEXT NOT NULL
);

-- A row takes a counter's running total from earlier to total. Those handoffs
-- leave its window at expires.
CREATE TABLE tallies (
    counter TEXT NOT NULL,
    expires BIGINT NOT NULL,
    earlier BIGINT NOT NULL,
    total   BIGINT NOT NULL,
    PRIMARY KEY (counter, expires)
) {clustered};
CREATE INDEX tallies_by_expiry ON tallies (expires);

CREATE TABLE approvals (
    id      TEXT PRIMARY KEY,
    task    TEXT NOT NULL,
    caller  TEXT NOT NULL,
    state   TEXT NOT NULL,
    -- Null once the approval is closed.
    expires BIGINT,
    record  {bytes} NOT NULL
);
CREATE INDEX approvals_by_state ON approvals (state, id);
CREATE INDEX approvals_by_expiry ON approvals (expires) WHERE expires IS NOT NULL;

CREATE TABLE reviews (
    id     TEXT PRIMARY KEY,
    state  TEXT NOT NULL,
    record {bytes} NOT NULL
);
CREATE INDEX reviews_by_state ON reviews (state, id);
