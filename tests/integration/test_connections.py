"""Addresses, certificates, headers and proxies, for both services."""

import pytest

from ..driver import fails, ok
from ..support.http_relay import Answer


@pytest.fixture(params=["argocd", "gitea"])
def service(request, lab, name):
    """The prefix of its options, its URL, and a module that only reads."""
    if request.param == "argocd":
        return "argocd", lab.argocd_url, "argocd_application_info", {"name": name}
    return "gitea", lab.gitea_url, "gitea_repo_info", {"owner": lab.org, "name": name}


def test_tls_is_verified_and_client_certificates_are_sent(lab, service, relay, monkeypatch):
    prefix, url, module, params = service
    monkeypatch.setenv("ARGOCD_CA_CERT", "")
    front = relay(url, client_certificates=True)
    params[f"{prefix}_url"] = front.url.removeprefix("https://")
    client = {f"{prefix}_client_cert": str(lab.folder / "tls.crt"), f"{prefix}_client_key": str(lab.folder / "tls.key")}
    assert f"{prefix}_ca_cert" in fails("unreachable", module, **params, **client)["msg"]
    fails("unreachable", module, **params, **{f"{prefix}_ca_cert": lab.ca})
    assert front.requests == []
    ok(module, **params, **client, **{f"{prefix}_ca_cert": lab.ca})
    ok(module, **params, **client, **{f"{prefix}_validate_certs": False})
    monkeypatch.setenv(f"{prefix.upper()}_INSECURE", "True")
    ok(module, **params, **client)


@pytest.mark.parametrize("suffix", ["/", "/api/v1", "/api/v1/\n"])
def test_addresses_tokens_and_headers_as_people_give_them(lab, service, relay, suffix):
    prefix, url, module, params = service
    front, token = relay(url, prefix="/behind/a/path"), lab.secrets[f"{prefix}_token"]
    ok(
        module,
        **params,
        **{
            f"{prefix}_url": front.url + suffix,
            f"{prefix}_token": token + "\n",
            f"{prefix}_headers": {"X-Gate": "open"},
        },
    )
    assert {(each.headers["X-Gate"], each.headers["Authorization"].split()[1]) for each in front.requests} == {
        ("open", token)
    }


def test_proxy_variables(lab, service, relay, monkeypatch):
    prefix, url, module, params = service
    proxy = relay(url)
    params[f"{prefix}_url"] = f"http://127.0.0.1:{lab.ports['closed']}"
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    ok(module, **params)
    assert proxy.requests
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fails("unreachable", module, **params)


def test_a_redirect_is_not_followed_and_a_bad_token_is_not_shown(service, relay):
    prefix, url, module, params = service
    front, target = relay(url), relay(url)
    front.before = lambda request: Answer(301, b"", {"Location": target.url + request.path})
    fails("unreachable", module, **params, **{f"{prefix}_url": front.url})
    assert target.requests == []
    assert "bad-token" not in str(fails("unauthorized", module, **params, **{f"{prefix}_token": "bad-token"}))
