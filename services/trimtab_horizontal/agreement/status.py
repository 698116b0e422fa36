"""The part of an SLA's status that is about its count. The aggregator writes the rest, as another field manager."""

from trimtab.api.conditions import condition, stamped
from trimtab.api.horizontal.autoscaler import Autoscaler
from trimtab.api.kinds import SLA
from trimtab.api.meta import Condition, find_condition
from trimtab.api.sla import SCALING, ServiceLevelAgreement, SlaStatus
from trimtab.capacity.count import Rule
from trimtab.capacity.count_rollback import Floor
from trimtab.runtime import clock
from trimtab.runtime.rollbacks import ROLLBACKS
from trimtab_horizontal import verdicts
from trimtab_horizontal.writer import Writer

_ROLLBACKS = ROLLBACKS.labels("count")  # made at the start, so that the first one shows as an increase


async def report(
    writer: Writer,
    sla: ServiceLevelAgreement,
    scaling: Condition | None,
    desired: int | None = None,
    staying: int | None = None,
) -> None:
    """With no condition, it withdraws all that was said."""
    old = sla.status
    if scaling or find_condition(old.conditions, SCALING):
        writer.journal.stance(verdicts.on_agreed_count(sla, scaling))
    conditions = stamped([scaling] if scaling else [], old.conditions, sla.metadata.generation, clock.now())
    before = old.desired_replicas, old.staying_replicas, find_condition(old.conditions, SCALING)
    if before != (desired, staying, next(iter(conditions), None)):
        await writer.report_on(
            sla, SlaStatus(desired_replicas=desired, staying_replicas=staying, conditions=conditions)
        )


def stalled(autoscaler: Autoscaler, stuck: Condition) -> Condition:
    return condition(SCALING, False, stuck.reason, f"the IHPA {autoscaler.key.name} reports: {stuck.message}")


async def report_rollback(writer: Writer, sla: ServiceLevelAgreement, floor: Floor) -> None:
    story = rollback_story(floor)
    _ROLLBACKS.inc()
    writer.journal.action(verdicts.on_rollback(sla, floor, story))
    await writer.warn(SLA, sla, Rule.ROLLED_BACK, story, occasion=str(floor.time))


def rollback_story(floor: Floor) -> str:
    undone = f"the scale-in from {floor.replicas} to {floor.harmful} replicas was undone, since {floor.symptom}"
    return f"{undone}; {floor.replicas} is a floor for {floor.lasts / 3600:g} hours, and then fades"
