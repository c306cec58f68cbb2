"""Why is it unhealthy? The logs come through Argo CD and the API server from the lab's stand-in for a kubelet."""

from lab.kubelet import LOG, UNREADY
from lab.processes import eventually

from ..driver import ok, playbook
from ..support import accounts
from .situations import own_project, warnings_of

TEXT = "".join(f"line {number}\n" for number in range(30)) + "connecting with password=in-the-log\n" + "x " * 2000


def test_history_events_and_logs_are_given_and_a_stall_quotes_the_event(lab, tenant, in_kubernetes):
    values = {"podAnnotations": {UNREADY: "true", LOG: TEXT}}
    tenant.create(values=values, wait_for="synced", project=own_project(tenant))
    (pod,) = eventually(
        lambda: lab.kube.list("Pod", "tenants", labelSelector=f"app.kubernetes.io/instance={tenant.name}"), "a pod"
    )
    about = {"kind": "Pod", **{field: pod["metadata"][field] for field in ("name", "namespace", "uid")}}
    for number in range(8):
        event = {"type": "Warning", "reason": "BackOff", "message": f"pull number {number} has failed"}
        stamp = f"2030-01-01T00:00:0{number}Z"
        lab.kube.create(
            "Event", f"{tenant.name}-{number}", "tenants", involvedObject=about, lastTimestamp=stamp, **event
        )
    assert "BackOff: pull number 7 has failed" in tenant.create_fails("stalled", stall_timeout=3)["msg"]

    plain = ok("tower_instance_info", code=tenant.name)
    assert ([each["phase"] for each in plain["history"]][-1], "troubles" in plain) == ("Succeeded", False)
    trouble = ok("tower_instance_info", code=tenant.name, diagnose=True, log_lines=3)["troubles"][0]
    assert [each["message"] for each in trouble["events"]] == [
        f"pull number {number} has failed" for number in range(3, 8)
    ]
    lines = trouble["logs"][0]["lines"]
    assert (lines[:2], len(lines), len(lines[2]) < 600) == (["line 29", "connecting with password=********"], 3, True)
    assert "line 29" in playbook("instance_info", instance_code=tenant.name, instance_diagnose="true")

    token = accounts.argocd_token(lab, "creator", f"applications, get, {tenant.name}/*")
    limited = ok("argocd_application_info", name=tenant.name, project=tenant.name, diagnose=True, argocd_token=token)
    assert limited["applications"][0]["troubles"][0]["events"]
    if not lab.argocd_version.startswith("2."):
        assert "logs of Pod" in warnings_of(limited)
