PRAGMA application_id = 1296254241;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE approvals ( id INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT NOT NULL, caller_id TEXT NOT NULL, digest TEXT NOT NULL, caller TEXT NOT NULL, execution_id TEXT NOT NULL, created_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL, body_bytes INTEGER NOT NULL, bytes INTEGER NOT NULL, decided_by TEXT NOT NULL DEFAULT '', reason TEXT NOT NULL DEFAULT '', server TEXT NOT NULL, function TEXT NOT NULL, method TEXT NOT NULL, url TEXT NOT NULL, headers TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO "approvals" VALUES(1,'pending','680117c04458febc','f1a3d2949f83015051799b09e9e43e5ceeeae005f4e410d39c4b35b3b6918f9f','tester','c5f2a9cccdd766f3',1798590512563,1798594112563,0,30,'','','held','delete_item','DELETE','http://127.0.0.1:40753/items/7','','');
CREATE TABLE audit ( seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, time_ms INTEGER NOT NULL, caller TEXT NOT NULL, caller_id TEXT NOT NULL DEFAULT '', verdict TEXT NOT NULL, duration_ms INTEGER NOT NULL DEFAULT 0, description TEXT NOT NULL, error TEXT NOT NULL DEFAULT '', prints TEXT NOT NULL DEFAULT '', result TEXT NOT NULL DEFAULT '', code TEXT NOT NULL DEFAULT '');
INSERT INTO "audit" VALUES(1,'3fe3c6e8fc3cec49','admin',1798590512213,'root','','success',0,'key.add tester: *:write','','','','');
INSERT INTO "audit" VALUES(2,'926ed993788ecfcd','execution',1798590512416,'tester','680117c04458febc','success',10,'a test','','','{"success":true,"data":{"ok":true},"prints":"","execution_time_ms":10,"cache_id":"f2e07e53c8d88a91","calls":[{"function":"shop.create_item","method":"POST","path_args":{},"status":200}],"warnings":[],"execution_id":"926ed993788ecfcd"}','from shop.functions import create_item
result = create_item(json_body={''name'': ''milk''})');
INSERT INTO "audit" VALUES(3,'6c227f2fddd6fe16','execution',1798590512438,'tester','680117c04458febc','success',63,'a test','','','{"success":true,"data":{"truncated":true,"result_id":"e6966b9ef79fae22","hint":"The value is over MCE_MAX_OUTPUT_SIZE_BYTES (256), and was stored. Narrow it in a new script, without calling the API again: from mce import load_result; value = load_result(''e6966b9ef79fae22'')","size_bytes":361,"shape":"list[30] of...","sample":[]},"prints":"","execution_time_ms":9,"cache_id":"4e229eb99ca9a3d7","calls":[{"function":"shop.get_item","count":1}],"warnings":[],"execution_id":"6c227f2fddd6fe16"}','from shop.functions import get_item
result = [get_item(id=''1'')] * 30');
INSERT INTO "audit" VALUES(4,'46a658a656dc2ea0','execution',1798590512504,'tester','680117c04458febc','security',1,'a test','line 1: SecurityViolationError: the import of os is not allowed; a script has no environment, arguments or processes: credentials are added for it, inputs are top-level variables, and it ends by setting "result"','','{"success":false,"error":"line 1: SecurityViolationError: the import of os is not allowed; a script has no environment, arguments or processes: credentials are added for it, inputs are top-level variables, and it ends by setting \"result\"","error_type":"security","isError":true,"data":null,"prints":"","execution_time_ms":0,"cache_id":null,"calls":[],"warnings":[],"execution_id":"46a658a656dc2ea0"}','import os');
INSERT INTO "audit" VALUES(5,'c5f2a9cccdd766f3','execution',1798590512506,'tester','680117c04458febc','approval',57,'a test','held.delete_item waits for an admin''s approval (id 1), and was not sent.  Once an admin has run "mce approve 1", make the very same request again within 600 seconds; do not repeat the writes that "calls" lists','','{"success":false,"error":"held.delete_item waits for an admin''s approval (id 1), and was not sent.  Once an admin has run \"mce approve 1\", make the very same request again within 600 seconds; do not repeat the writes that \"calls\" lists","error_type":"approval","isError":true,"data":null,"prints":"","execution_time_ms":5,"cache_id":null,"calls":[],"warnings":[],"execution_id":"c5f2a9cccdd766f3"}','from held.functions import delete_item
delete_item(id=''7'')');
CREATE TABLE calls ( seq INTEGER NOT NULL, number INTEGER NOT NULL, time_ms INTEGER NOT NULL, server TEXT NOT NULL, function TEXT NOT NULL, method TEXT NOT NULL, status INTEGER NOT NULL, fault TEXT NOT NULL, approved_by TEXT NOT NULL, duration_ms INTEGER NOT NULL, url TEXT NOT NULL, PRIMARY KEY (seq, number)) WITHOUT ROWID;
INSERT INTO "calls" VALUES(2,0,1798590512423,'shop','create_item','POST',200,'','',2,'http://127.0.0.1:40753/items');
INSERT INTO "calls" VALUES(3,0,1798590512495,'shop','get_item','GET',200,'','',0,'http://127.0.0.1:40753/items/1');
INSERT INTO "calls" VALUES(5,0,1798590512563,'held','delete_item','DELETE',0,'approval','',0,'http://127.0.0.1:40753/items/7');
CREATE TABLE key_use ( caller_id TEXT PRIMARY KEY, used_ms INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "key_use" VALUES('680117c04458febc',1798590512506);
CREATE TABLE results ( caller_id TEXT NOT NULL, id TEXT NOT NULL, created_ms INTEGER NOT NULL, bytes INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (caller_id, id));
INSERT INTO "results" VALUES('680117c04458febc','e6966b9ef79fae22',1798590512499,361,'[{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true},{"ok":true}]');
CREATE TABLE scripts ( caller_id TEXT NOT NULL, id TEXT NOT NULL, caller TEXT NOT NULL, used_ms INTEGER NOT NULL, uses INTEGER NOT NULL, bytes INTEGER NOT NULL, description TEXT NOT NULL, code TEXT NOT NULL, PRIMARY KEY (caller_id, id));
INSERT INTO "scripts" VALUES('680117c04458febc','f2e07e53c8d88a91','tester',1798590512426,1,93,'a test','from shop.functions import create_item
result = create_item(json_body={''name'': ''milk''})');
INSERT INTO "scripts" VALUES('680117c04458febc','4e229eb99ca9a3d7','tester',1798590512499,1,74,'a test','from shop.functions import get_item
result = [get_item(id=''1'')] * 30');
CREATE INDEX scripts_by_use ON scripts (caller_id, used_ms, bytes);
CREATE INDEX approvals_by_request ON approvals (caller_id, digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',5);
INSERT INTO "sqlite_sequence" VALUES('approvals',1);
COMMIT;
