"""The admission guard's policies. The user's text reaches CEL only as quoted strings."""

from __future__ import annotations

import dataclasses
import hashlib
import json

from ..._argocd import admission
from ..._base.task import Json
from ..._decide.approval import APPROVAL
from ..._ledger.kubernetes import DELETING
from ..._model.application import CASCADE_FINALIZER, GROUP, LEDGER, PROBE, REFRESH, SET_REFRESH, TEMPORARY, WITNESS
from ..._model.plan import PROTECTED

API = "admissionregistration.k8s.io/v1"
POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
DELETE, GATE, KEEPER, TRIAL = (admission.POLICY_PREFIX + name for name in ("delete", "gate", "keeper", "trial"))
NOWHERE = {"project": "default", "destination": {}}
REFRESHES = (REFRESH, SET_REFRESH)
OVERRIDE = "gitops.lifecycle/unguarded"
CONTROLLERS = ("argocd-application-controller", "argocd-applicationset-controller", "argocd-notifications-controller")
# Without these, an ApplicationSet's Applications would outlive it, and a Namespace would never go.
_KUBERNETES = (
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
)
_APPLICATIONS = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["applications"]}
# A record that an API server cannot read yet, as just after its start, must not stop all Applications.
_BY_RECORD = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "failurePolicy": "Ignore"}
_WAY_ROUND = f"An administrator can go round this guard with the annotation {OVERRIDE}=true."
_USE_OURS = f"Use the gitops.lifecycle collection. {_WAY_ROUND}"


def is_user(controller: str) -> bool:
    """Tell a whole user name, such as an ARN, from that of a ServiceAccount beside Argo CD."""
    return ":" in controller


def canary(policy: str) -> str:
    """Name the Application that a policy always refuses. A dry run of it shows which version is in force."""
    return f"{policy}-canary"


@dataclasses.dataclass(frozen=True)
class Guard:
    argocd_namespace: str
    ledger_namespace: str
    controllers: tuple[str, ...]
    warns_only: bool

    @property
    def version(self) -> str:
        content = json.dumps([dataclasses.astuple(self), self._exemptions(), _VARIABLES, _DELETE_RULES, _GATE_RULES])
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def keeper(self) -> list[Json]:
        """Make a policy that refuses nothing, and is never removed.

        Once no bound policy reads ConfigMaps, an API server stops following them, and does not begin again until it is
        restarted. A second install would then go by the records of that moment for ever.
        """
        records = {"name": KEEPER, "namespace": self.ledger_namespace, "parameterNotFoundAction": "Allow"}
        resources = {**_APPLICATIONS, "operations": ["CREATE"], "resourceNames": [KEEPER]}
        spec = {
            **_BY_RECORD,
            "matchConstraints": {"resourceRules": [resources]},
            "validations": [{"expression": "true"}],
        }
        binding = {"policyName": KEEPER, "validationActions": ["Audit"], "paramRef": records}
        return [_object(POLICY, KEEPER, spec), _object(BINDING, KEEPER, binding)]

    def trial(self) -> list[Json]:
        """Make an Application and a set that deploy nothing, and a policy by which only a controller ends a refresh."""
        kinds = {**_APPLICATIONS, "resources": ["applications", "applicationsets"]}
        spec = {
            "matchConstraints": {"resourceRules": [{**kinds, "operations": ["UPDATE"], "resourceNames": [TRIAL]}]},
            "matchConditions": self._exemptions(),
            "validations": [{"expression": " || ".join(f"{_annotation('object', each)} != ''" for each in REFRESHES)}],
        }
        metadata = {"name": TRIAL, "namespace": self.argocd_namespace, "labels": {TEMPORARY: "true"}}
        app = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "Application", "metadata": metadata, "spec": NOWHERE}
        empty = {"generators": [{"list": {"elements": []}}], "template": {"metadata": {"name": TRIAL}, "spec": NOWHERE}}
        return [
            app,
            {**app, "kind": "ApplicationSet", "spec": empty},
            _object(POLICY, TRIAL, spec),
            self._binding(TRIAL),
        ]

    def manifests(self) -> list[Json]:
        """Each comes after what it names."""
        canary_data = {"name": canary(GATE), "namespace": self.argocd_namespace}
        metadata = {"name": canary(GATE), "namespace": self.ledger_namespace, "labels": {DELETING: "true"}}
        records = {
            "selector": {"matchLabels": {DELETING: "true"}},
            "namespace": self.ledger_namespace,
            "parameterNotFoundAction": "Allow",
        }
        return [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": canary_data},
            self._policy(DELETE, ["CREATE", "UPDATE", "DELETE"], _IS_GUARDED, _DELETE_RULES, f"'{self.version}'"),
            self._policy(
                GATE,
                ["CREATE", "UPDATE"],
                _IS_ON_RECORD,
                _GATE_RULES,
                f"'{self.version} ' + params.metadata.uid",
                **_BY_RECORD,
            ),
            self._binding(DELETE),
            self._binding(GATE, paramRef=records),
        ]

    def _exemptions(self) -> list[Json]:
        """A parent's prune and a set's controller do not pass for an Application that is protected."""
        accounts = f"system:serviceaccount:{self.argocd_namespace}:"
        controllers = [name if is_user(name) else accounts + name for name in self.controllers]
        is_kept = f"request.operation == 'DELETE' && {_annotation('oldObject', PROTECTED)} == 'true'"
        exempt = f"(({is_kept}) ? [] : {json.dumps(controllers)}) + {json.dumps(_KUBERNETES)}"
        latest = "(request.operation == 'DELETE' ? oldObject : object)"
        return [
            {"name": "not-a-controller", "expression": f"!(request.userInfo.username in {exempt})"},
            {"name": "not-overridden", "expression": f"{_annotation(latest, OVERRIDE)} != 'true'"},
        ]

    def _policy(
        self,
        name: str,
        operations: list[str],
        concerns: str,
        rules: list[tuple[str, str]],
        version: str,
        **more: object,
    ) -> Json:
        resources = {**_APPLICATIONS, "operations": operations}
        rules = [(f"request.name != '{canary(name)}'", version), *rules]
        spec = {
            "matchConstraints": {"resourceRules": [resources]},
            "matchConditions": [{"name": "concerned", "expression": concerns}, *self._exemptions()],
            "variables": [{"name": each, "expression": expression} for each, expression in _VARIABLES.items()],
            "validations": [
                {"expression": holds, "messageExpression": message, "reason": "Forbidden"} for holds, message in rules
            ],
            **more,
        }
        return _object(POLICY, name, spec)

    def _binding(self, name: str, **more: object) -> Json:
        spec = {"policyName": name, "validationActions": ["Warn", "Audit"] if self.warns_only else ["Deny"], **more}
        return _object(BINDING, name, spec)


def _object(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _annotation(of: str, name: str) -> str:
    return f"{of}.metadata.?annotations[?'{name}'].orValue('')"


def _is_marked(of: str) -> str:
    return f"({_annotation(of, LEDGER)} != '' || {_annotation(of, PROTECTED)} == 'true')"


def _differs(path: str) -> str:
    return f"object.{path} != oldObject.{path}"


_IS_GUARDED = f"request.operation == 'CREATE' ? request.name == '{canary(DELETE)}' : {_is_marked('oldObject')}"
_IS_ON_RECORD = (
    "params.?data.?name.orValue('') == request.name && params.?data.?namespace.orValue('') == request.namespace"
)
_FINALIZERS, _PHASE = "metadata.?finalizers.orValue([])", "?status.?operationState.?phase.orValue('')"
_CASCADING = f".{_FINALIZERS}.filter(each, each.startsWith('{CASCADE_FINALIZER}'))"
# CEL computes each only where a rule asks for it.
_VARIABLES = {
    "terminating": "has(oldObject.metadata.deletionTimestamp)",
    "earlierStamp": _annotation("oldObject", admission.STAMP),
    "released": f"variables.earlierStamp.startsWith(oldObject.metadata.uid + '/{admission.DELETE}/')",
    "removable": f"variables.earlierStamp.startsWith(oldObject.metadata.uid + '/{admission.REMOVE}/')",
    "stamp": _annotation("object", admission.STAMP),
    "ours": "variables.stamp != variables.earlierStamp && variables.stamp.startsWith(oldObject.metadata.uid + '/')",
    "cascaded": f"oldObject{_CASCADING}",
    "cascades": f"object{_CASCADING}",
    # Without the finalizer of a delete hook, which may be the backup, Argo CD skips that hook.
    "keepsFinalizers": (
        f"oldObject.{_FINALIZERS}.all(each, each in object.{_FINALIZERS} || !each.contains('.argocd.argoproj.io'))"
    ),
    # For these two, Argo CD's server writes the spec back without its empty fields.
    "startsOrEndsSync": (
        "(has(object.operation) && !has(oldObject.operation))"
        f" || (object.{_PHASE} == 'Terminating' && {_differs(_PHASE)})"
    ),
    # Argo CD's server does these for anyone, and other controllers remove their finalizers. A second create does not.
    "routine": (
        "variables.keepsFinalizers && (variables.startsOrEndsSync || (object.spec == oldObject.spec"
        f" && (object.{_PHASE} == 'Terminating' || {_differs(_FINALIZERS)}"
        f" || {_annotation('object', REFRESH)} != ''"
        f" || {_annotation('object', APPROVAL)} != {_annotation('oldObject', APPROVAL)})))"
    ),
}
_UNLESS_OURS = "request.operation != 'UPDATE' || variables.ours || "
# Each is what must hold, and the message if it does not.
_DELETE_RULES = [
    (
        "request.operation != 'DELETE' || variables.terminating || variables.released"
        " || (variables.removable && size(variables.cascaded) == 0)",
        f"'no job has released the Application ' + request.name + ' with this uid for a delete. {_USE_OURS}'",
    ),
    (
        # Argo CD's server changes the finalizers before it sends a DELETE, and does not undo that if it is refused.
        _UNLESS_OURS + "variables.cascaded.all(each, each in variables.cascades) && (variables.released"
        " || object.spec != oldObject.spec || variables.cascades.all(each, each in variables.cascaded))",
        f"'no job has released the Application ' + request.name + ' for a delete, or for a change of its cascade"
        f" finalizer. {_USE_OURS}'",
    ),
    (
        _UNLESS_OURS + f"{_annotation('object', LEDGER)} == {_annotation('oldObject', LEDGER)}"
        f" || {_annotation('oldObject', LEDGER)} == ''",
        f"'the Application ' + request.name + ' must keep its annotation {LEDGER}. {_WAY_ROUND}'",
    ),
    (
        _UNLESS_OURS + f"{_annotation('object', PROTECTED)} != '' || {_annotation('oldObject', PROTECTED)} != 'true'",
        f"'the Application ' + request.name + ' must keep its annotation {PROTECTED}. To lift that, set it to false.'",
    ),
    (
        _UNLESS_OURS + "!variables.terminating || variables.routine",
        f"'delete of ' + request.name + ' still in progress, which would take this change with it. {_WAY_ROUND}'",
    ),
]
_GATE_RULES = [
    (
        # A witness renders nothing. A probe with the mark has been through the ledger itself.
        f"request.operation == 'UPDATE' ? variables.ours || variables.routine : {_annotation('object', WITNESS)} != ''"
        f" || ({_annotation('object', PROBE)} != '' && {_annotation('object', LEDGER)} != '')",
        "'delete of ' + request.name + ' still in progress, or it has left objects (' + params.data.?origin.orValue('')"
        f" + '). Finish it with the gitops.lifecycle collection first. {_WAY_ROUND}'",
    ),
]
