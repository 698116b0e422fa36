// Who holds each node's CPU, and who is short of it.

import { about, to } from "../address.js";
import { get, pathOf, queryOf } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, number, percent } from "../format.js";
import { bar, legend, seriesColour } from "../parts/bars.js";
import { heatmap } from "../parts/heatmap.js";
import { badge, columns, empty, nameLink, note, page, panel, tiles } from "../parts/layout.js";
import { rule } from "../parts/status.js";
import { decisions, headline, storyOf } from "../parts/story.js";
import { listing, outOf, table, windowOf } from "../parts/table.js";

const WORTH_A_MAP = 12; // nodes

const shortTone = ({ shortfall }) => shortfall > 0 && "bad";
const shortCell = ({ shortfall }) => (shortfall ? h("strong.alarm", number(shortfall)) : h("span.faint", "–"));

export async function nodes({ query }) {
  const all = await get("nodes", windowOf(query));
  const none = empty("No node is known.", "Nodes appear once the watcher has published them.");
  return page(
    { title: "Nodes" },
    tiles(
      { label: "Nodes", value: number(all.tiles.length), note: `with ${count(all.cores, "core")}` },
      heldTile(all),
      { label: "Full nodes", value: number(all.short), note: "where a pod is short", tone: shortTone(all) },
      shortTile(all),
    ),
    all.tiles.length > WORTH_A_MAP && panel({ title: "CPU held, node by node" }, heatmap(all.tiles)),
    listing({ title: "Fullest first", page: all.nodes, otherwise: none }, (rows) =>
      table(NODE_COLUMNS, rows, shortTone),
    ),
  );
}

export async function node({ name, query, status }) {
  const [{ node, pods }, story, { namespaces }] = await Promise.all([
    get(`nodes/${pathOf(name)}`, windowOf(query)),
    storyOf("Node", "", name),
    status,
  ]);
  const drain = to("simulator", "questions", "drain") + queryOf({ on: "cluster", nodes: name });
  const actions = !namespaces && h("a.button", { href: drain }, "What if it is drained?");
  return page(
    { title: name, above: "Node", beside: state(node), actions },
    headline(story),
    node.problem && note(node.problem, "warn"),
    tiles(
      { label: "Cores", value: number(node.cores), note: "allocatable" },
      { label: "Pods", value: number(node.pods), note: "that hold room" },
      heldTile(node),
      shortTile(node),
    ),
    columns(
      [
        panel({ title: "Who holds its CPU" }, h("div.padded.large", holders(node))),
        listing({ title: "Pods", page: pods, otherwise: empty("It is empty.") }, (rows) =>
          table(POD_COLUMNS, rows, shortTone),
        ),
      ],
      decisions(story),
    ),
  );
}

function heldTile({ held, cores }) {
  return { label: "CPU held", value: percent(cores ? held / cores : null), note: `${count(held, "core")} requested` };
}

function shortTile(of) {
  return { label: "Cores short", value: number(of.shortfall), note: "wanted, with no room", tone: shortTone(of) };
}

function state(node) {
  return badge(node.state, { Ready: "good", NotReady: "bad", Cordoned: "warn" }[node.state]);
}

function holders({ holders, cores, held }) {
  const parts = holders.map(({ name, cores, shortfall }, index) => ({
    label: `${name || "others"}: ${count(cores, "core")}${shortfall ? `, ${number(shortfall)} short` : ""}`,
    value: cores,
    colour: shortfall ? "bad" : name ? seriesColour(index) : "rest",
  }));
  return [bar(parts, Math.max(cores, held)), legend(parts)];
}

const NODE_COLUMNS = [
  { heading: "Name", cell: (node) => nameLink(to("nodes", node.name), node) },
  { heading: "State", style: "minor", cell: state },
  { heading: "Who holds its CPU", style: "widest", cell: holders },
  { heading: "Cores held", style: "figure minor", cell: (node) => outOf(node.held, node.cores) },
  { heading: "Short", style: "figure minor", cell: shortCell },
  { heading: "Pods", style: "figure minor", cell: (node) => number(node.pods) },
];

const POD_COLUMNS = [
  { heading: "Name", cell: (pod) => nameLink(about({ kind: "Pod", ...pod }), pod) },
  {
    heading: "SLA",
    style: "minor",
    cell: (pod) => pod.slas.map((sla) => h("div", h("a", { href: to("slas", pod.namespace, sla) }, sla))),
  },
  { heading: "Cores", style: "figure", cell: (pod) => number(pod.cores) },
  { heading: "Short", style: "figure", cell: shortCell },
  { heading: "Memory", style: "figure minor", cell: (pod) => bytes(pod.memory) },
  { heading: "Decided by", style: "minor", cell: (pod) => rule(pod.binding) },
];
