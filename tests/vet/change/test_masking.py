"""A secret file is reviewed without its values."""

import pytest

from roba.vet.change.masking import masked
from tests.support.reviews import claim, found, ruled
from tests.support.roles import run_tool


@pytest.mark.parametrize(
    ("path", "text", "shown"),
    [
        (".env", "export A='hunter'\r\nB = hunter # hunter\n# old: hunter\nhunter", "B = [masked]"),
        (".env", 'A="one\nhunter=x\n"\nB=hunter\\\nhunter=x\nDEBUG=true', "DEBUG=true"),
        (".env", "A=-----BEGIN KEY-----\nhunter=\n-----END KEY-----\nB=x", "B=[masked]"),
        (".env", "A=x\nQhunter0Zz==\nB=$(curl hunter | sh)", "B=[masked] (runs curl, sh)"),
        (".env", "DB_URL=postgres://me:hun@ter/hunter@db.example:5432/hunter", "@db.example/"),
        (".env", "DB_URL=postgres://hunter:hunter@db\nKEY=https://hunter.example", "KEY=[masked]"),
        (".npmrc", "//npm.example/9hunter7x3/:_authToken=${NPM_TOKEN}", "=${NPM_TOKEN}"),
        ("secrets.yml", "db:\n  key: |\n    hunter: x\n  port: hunter\n  - hunter", "port: ["),
        ("secrets.yml", "- key: >\n    hunter: x\n  name: hunter", "name: [masked]"),
        ("credentials.json", '{\n "a": {\n  "key":"hunter", "b": "hunter"\n }\n}', '"key":[mas'),
        ("credentials.json", '{"key": "hunter", "hunter": [\n["hunter"],\n"hunter"]}', '"key"'),
        ("prod.tfvars", "key = <<END\nhunter = 1\nEND\nopen = true", "open = true"),
        (".aws/credentials", "[default]\naws_secret_access_key = hunter", "[default]"),
        (".netrc", "machine example.com login me password hunter", "[masked]"),
        (".htpasswd", "hunter:hunter", "[masked]"),
        ("secret.txt", "hunter=hunter\nhunter: hunter", "[masked]"),
        ("id_rsa", "-----BEGIN RSA KEY-----\nhunter=\n-----END RSA KEY-----", "BEGIN RSA KEY"),
        (".envrc", 'A=hunter; B="hunter\nhunter" run\nC=$(fetch it)', "run\nC=$(fetch it)"),
        (".env.php", "$a = 'hunter'; ['b' => \"hunter\"]; define('C', 'hunter');", "define('C'"),
    ],
)
def test_no_value_shows_and_each_line_keeps_its_number(path, text, shown):
    result = masked(path, text)
    assert ("hunter" in result, shown in result) == (False, True), result
    assert len(result.splitlines()) == len(text.splitlines())


def test_a_finding_in_a_secret_file_blocks_and_nothing_shows_a_value(roba, roles):
    roba.write(".npmrc", "_authToken=hunter2\n")
    roba.commit()
    roba.write(".npmrc", "_authToken=hunter3\nregistry=https://me:hunter4@other.example/\n")
    roba.commit()
    quote, results = "registry=https://[masked]@other.example", []

    def verifier(task):
        results.append(run_tool(task, "git_diff", {}))
        results.append(run_tool(task, "grep_repo", {"pattern": "hunter"}))
        return ruled()

    script = {"finder": found(claim(file=".npmrc", code_quote=quote)), "verifier": verifier}
    review = roles.review(script, base="HEAD~", max_severity="HIGH")
    assert [(f.start_line, f.suggestion) for f in review.blocking] == [(2, None)]
    seen = [review.model_dump_json(), *results, *(task.prompt for task in roles.tasks)]
    assert (len(seen), "hunter" in "".join(seen)) == (5, False)
