"""Where an engine listens."""

from processes import mezzo


def test_plain_http_is_refused_off_loopback():
    result = mezzo("serve", "--host", "0.0.0.0")
    assert result.returncode == 1 and "--certificate" in result.stderr
