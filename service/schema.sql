-- A folder under STORE/images holds the files of one DICOM study, or one other file. Times are Unix seconds.
CREATE TABLE folders (
    id TEXT PRIMARY KEY,
    key TEXT UNIQUE,                     -- what its files have in common; NULL once they are deleted
    owner TEXT NOT NULL,                 -- the demo's visitor
    title TEXT NOT NULL,
    received REAL NOT NULL,
    last_arrival REAL NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0, -- rises with each new file
    due REAL,                            -- when to draft it; NULL if its drafts are current
    attempts INTEGER NOT NULL DEFAULT 0, -- drafts begun and not finished
    transfer TEXT,                       -- the DICOM association that brings it, until that ends
    hold_until REAL NOT NULL DEFAULT 0   -- nothing is sent before this, as more images may come
);
CREATE INDEX folders_due ON folders (due) WHERE due IS NOT NULL;
CREATE INDEX folders_transfer ON folders (transfer) WHERE transfer IS NOT NULL;

CREATE TABLE files (
    folder TEXT NOT NULL REFERENCES folders ON DELETE CASCADE,
    name TEXT NOT NULL COLLATE NOCASE,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (folder, name),
    UNIQUE (folder, digest)
);

-- A row of the worklist. A folder has one, unless it holds an archive, or anonymous images of several people.
CREATE TABLE studies (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL REFERENCES folders ON DELETE CASCADE,
    title TEXT NOT NULL,
    state TEXT NOT NULL,                 -- `waiting`, `failed`, or the draft's priority
    summary TEXT NOT NULL DEFAULT '{}',  -- JSON: what the list shows of the record
    drafts INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,  -- rises with each draft and each edit
    editor TEXT,                         -- who made that edit
    correction TEXT NOT NULL DEFAULT '{}',
    files TEXT NOT NULL DEFAULT '[]',    -- JSON: by these it is known again when its folder is drafted anew
    record TEXT
);
CREATE INDEX studies_folder ON studies (folder);

CREATE TABLE pictures (
    study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    jpeg BLOB NOT NULL,
    PRIMARY KEY (study, number)
);

-- What goes to the PACS.
CREATE TABLE documents (
    study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE,
    uid TEXT NOT NULL,
    sop_class TEXT NOT NULL,
    series TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0, -- from 1, the PACS may have it
    retry_at REAL NOT NULL DEFAULT 0,
    content BLOB,                        -- NULL once it is sent, or replaced
    PRIMARY KEY (study, uid)
);
CREATE INDEX documents_unsent ON documents (retry_at) WHERE content IS NOT NULL;

-- The files of the watched folder that were taken: a digest of each one's path, size and time.
CREATE TABLE watched (mark TEXT PRIMARY KEY);
