"""The control laws, by the name that an SLA's `recommenderLogic` gives them."""

from trimtab.sizing.laws import gain_control, queue_model
from trimtab.sizing.laws.law import Law

DEFAULT_LAW = "queueModel"

LAWS: dict[str, Law] = {
    DEFAULT_LAW: queue_model.QueueModel(),
    "fixedGainControl": gain_control.GainControl(adaptive=False),
    "adaptiveGainControl": gain_control.GainControl(adaptive=True),
}
