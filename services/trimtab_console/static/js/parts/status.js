// Conditions and rules. Any condition is shown, including those that this file has never heard of.

import { h } from "../dom.js";
import { clock, unixTime } from "../format.js";
import { badge, empty, panel } from "./layout.js";

const words = (text) => new Set(text.split(" "));

// These are good when true. Any other is true only while it has something to say.
const WANTED = words("Ready TargetMet Scaling ScalingActive Stable Moved Autoscaling ProbesAcknowledged");
const TONES_WHEN_TRUE = { Stalled: "bad", Reconciling: "info", GrayProgressing: "info", ServiceShared: "info" };
const NAMED_BY_REASON = words("Reconciling Paused");
const OBSTACLES = words(
  "NodeFull Ceiling Quota LimitRange ContainerLimit MaxResources MaxReplicas NoRoom " +
    "ThreadBound NotCPUBound Errors NoSamples ResizeRefused ResizeStuck KubeletRefused",
);

export function toneOfRule(rule) {
  return OBSTACLES.has(rule) ? "warn" : undefined;
}

export function rule(name) {
  return name && badge(name, toneOfRule(name));
}

export function verdict(met) {
  return met === null ? badge("No data") : met ? badge("On target", "good") : badge("Off target", "bad");
}

export function readiness(all) {
  const ready = all.find(({ type }) => type === "Ready");
  if (!ready) return badge("New");
  const alarm = all.find(({ type }) => type === "Stalled" || type === "Paused");
  return badge(ready.reason, alarm ? toneOf(alarm) : ready.status === "True" ? "good" : "info");
}

/** A badge for each condition that is out of the ordinary, such as a pause. */
export function warnings(all) {
  const unusual = all.filter(({ type, status }) => !WANTED.has(type) && status === "True");
  return unusual.map((each) => badge(NAMED_BY_REASON.has(each.type) ? each.reason : each.type, toneOf(each)));
}

export function conditions(all) {
  const item = (each) =>
    h(
      "li",
      h("div.meta", badge(each.type, toneOf(each)), h("strong", each.reason), since(each.lastTransitionTime)),
      each.message && h("p", each.message),
    );
  return panel({ title: "Conditions" }, all.length ? h("ul.entries", all.map(item)) : empty("None has been reported."));
}

function since(time) {
  return time && h("time.faint", { datetime: time }, `since ${clock(unixTime(time))}`);
}

function toneOf({ type, status }) {
  if (status === "Unknown") return undefined;
  if (WANTED.has(type)) return status === "True" ? "good" : "bad";
  return status === "True" ? (TONES_WHEN_TRUE[type] ?? "warn") : undefined;
}
