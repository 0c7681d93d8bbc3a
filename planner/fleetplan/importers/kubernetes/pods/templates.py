"""How a pod compares with the template that would make it again."""

from collections.abc import Mapping

from fleetplan.importers.kubernetes.pods.demand import asked_by
from fleetplan.importers.kubernetes.schema.pods import Container, Pod, PodSpec


def has_rules(spec: PodSpec, template: PodSpec) -> bool:
    """Whether a pod has every hard rule of a template. Admission may have added more."""
    nodes = template.affinity.node_affinity.required
    own_nodes = spec.affinity.node_affinity.required
    own_tests = [set(term.match_expressions) for term in own_nodes.node_selector_terms] if own_nodes else [set()]
    wanted = [set(term.match_expressions) for term in nodes.node_selector_terms] if nodes else [set()]
    return (
        template.node_selector.items() <= spec.node_selector.items()
        and all(any(term <= own for term in wanted) for own in own_tests)
        and len(template.affinity.pod_affinity.required) <= len(spec.affinity.pod_affinity.required)
        and len(template.affinity.pod_anti_affinity.required) <= len(spec.affinity.pod_anti_affinity.required)
        and len(template.topology_spread_constraints) <= len(spec.topology_spread_constraints)
    )


def follows(spec: PodSpec, template: PodSpec) -> bool:
    """Whether a pod has a template's requests and its hard rules."""
    asked = {container.name: asked_by(container) for container in spec.containers}
    sized = all(asked_by(each).items() <= asked.get(each.name, {}).items() for each in template.containers)
    return sized and has_rules(spec, template)


def differs(template: Pod, other: Pod) -> bool:
    """Whether a controller would replace its pods on going from one template to the other, as far as is read here."""
    return template.spec.model_dump() != other.spec.model_dump() or _labels(template) != _labels(other)


def _labels(template: Pod) -> dict[str, str]:
    """A ReplicaSet adds the hash of its template to it."""
    return {key: value for key, value in template.metadata.labels.items() if not key.endswith("pod-template-hash")}


def with_injected(template: PodSpec, pod: PodSpec, origin: PodSpec) -> PodSpec:
    """Return a template with the containers that admission added to a pod, and would add again.

    Args:
        template: What the next pod is made from.
        pod: A pod that runs.
        origin: The template that it was made from.
    """
    own = {each.name for spec in (template, origin) for each in (*spec.containers, *spec.init_containers)}
    return template.model_copy(
        update={
            "containers": (*template.containers, *(each for each in pod.containers if each.name not in own)),
            "init_containers": (
                *(each for each in pod.init_containers if each.name not in own),
                *template.init_containers,
            ),
            "overhead": template.overhead or pod.overhead,
        }
    )


def with_requests(spec: PodSpec, requests: Mapping[str, Mapping[str, int]]) -> PodSpec:
    """Return a spec with some requests changed, by the name of the container."""

    def resized(container: Container) -> Container:
        asked = {**container.resources.requests, **requests.get(container.name, {})}
        return container.model_copy(update={"resources": container.resources.model_copy(update={"requests": asked})})

    return spec.model_copy(update={"containers": tuple(map(resized, spec.containers))}) if requests else spec
