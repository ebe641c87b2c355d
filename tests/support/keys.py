"""Private keys and secret file names, for the tests of protection."""

import base64
import random
import textwrap

BODY = textwrap.wrap(base64.b64encode(random.Random(0).randbytes(600)).decode(), 64)


def block(kind="RSA PRIVATE KEY", lines=BODY):
    return "\n".join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----", ""])


KEY = block()


HEADER, FOOTER = block(lines=[]).splitlines()


SECRETS = [
    *(".env", ".ENV.local", "prod.env", "tls.key", "secrets.yaml", "secrets.py", "credentials.ts"),
    *(".ssh/config", ".ssh/keys/deploy", ".kube/configs/prod.yaml", "secrets/db.yaml"),
    *("a/Secrets/b/c/d.yaml", ".ssh.bak/config", "secrets copy/db.yaml", ".docker/config.json~"),
    *("server.key.bak", ".netrc~", "server.KEY.BAK", "server.key.orig", ".id_rsa.swp", "#.netrc#"),
    *(".#server.key", ".netrc.swo", ".netrc copy", ".netrc copy 2", "secrets copy.yaml"),
    *("secrets (1).yaml", "secrets - Copy.yaml", "Copy of .netrc", "server.key.~3~", ".netrc.1"),
    *("#server.key.bak.orig~#", ".netrc.2026-01-31", ".pgpass_old", "%home%me%.netrc.swp"),
    *("server.key.bak.20260131", ".credentials.swp", "a\nb/.env", "secrets_BASE_412.yaml"),
]
