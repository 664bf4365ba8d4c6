// The ops and the links between them. `page_data.py` has marked what each op is, so a question here is only a walk.

const data = JSON.parse(document.getElementById("data").textContent);
const nodes = data.nodes;
const functions = new Map(data.functions.map((each) => [each.name, Object.assign(each, { callers: [] })]));
const nodeNamed = new Map(nodes.toReversed().map((node) => [node.name, node]));
const CONTROL = -1;

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (items) => [...new Set(items)];
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const inOrder = (list) => [...list].sort((a, b) => a.id - b.id);

nodes.forEach((node, id) => {
  const tensors = node.outputs.map(([dtype, shape], index) => ({ node, index, dtype, shape, name: `${node.name}:${index}` }));
  Object.assign(node, { id, tensors, links: [], consumers: [], callLinks: [], loops: node.loops ?? [], calls: node.calls ?? [] });
});

function linkTo(to, [id, index]) {
  return { from: nodes[id], to, index, tensor: nodes[id].tensors[index] };
}

for (const node of nodes) {
  node.links = [...node.inputs, ...node.controls.map((id) => [id, CONTROL])].map((port) => linkTo(node, port));
  for (const link of node.links) link.from.consumers.push(link);
}

// These join a function's body to its callers in the drawing. No walk takes them, since they would join the callers too.
for (const node of nodes) {
  for (const { attr, name, passes } of node.calls) {
    const body = functions.get(name);
    body.callers.push(node);
    const ends = [...body.outputs, ...body.effects.map((id) => [id, CONTROL])];
    node.callLinks.push(...ends.map((port) => ({ ...linkTo(node, port), call: attr || "result" })));
    if (!passes || body.caller !== node.id) continue;
    const skipped = node.inputs.length - body.inputs.length;
    body.inputs.forEach((id, place) => {
      const port = node.inputs[skipped + place];
      if (port) nodes[id].callLinks.push({ ...linkTo(nodes[id], port), call: "argument" });
    });
  }
}

function tensorNamed(name) {
  const colon = name.lastIndexOf(":");
  return colon < 0 ? undefined : nodeNamed.get(name.slice(0, colon))?.tensors[name.slice(colon + 1)];
}

const tensorsOf = (listed) => Object.values(listed).map(({ name }) => tensorNamed(name));
const modelEnds = [data, ...Object.values(data.signatures)].flatMap(({ inputs, outputs }) => [...tensorsOf(inputs), ...tensorsOf(outputs)]);
for (const tensor of modelEnds) (tensor.node.ends ??= new Set()).add(tensor);

for (const [name, [wall, processor]] of Object.entries(data.times ?? {})) {
  if (nodeNamed.has(name)) nodeNamed.get(name).time = { wall, processor };
}
const timeOf = (members, clock = "wall") => sum(members, (node) => node.time?.[clock] ?? 0);
const totalTime = timeOf(nodes);

// `starts`, and the nodes that the links which `follows` accepts lead to.
function walk(starts, direction, follows = () => true) {
  const found = new Set(starts);
  for (const node of found) {
    for (const link of direction === "up" ? node.links : node.consumers) {
      if (follows(link)) found.add(direction === "up" ? link.from : link.to);
    }
  }
  return found;
}

const variablesBehind = (members) => inOrder(walk(members, "up")).filter((node) => node.isVariable);

// What must be fed besides `fed`. `fetches` are tensors, or nodes without any.
function feedsFor(fetches, fed = []) {
  function openEnds(given) {
    const cuts = new Set(given);
    const isReplaced = (node) => node.type.startsWith("Placeholder") && cuts.has(node.tensors[0]);
    const roots = fetches.filter((each) => !cuts.has(each)).map((each) => each.node ?? each);
    const run = walk(roots, "up", (link) => !cuts.has(link.tensor) && !isReplaced(link.from));
    return inOrder(run).flatMap((node) => {
      if (node.isPlaceholder) return node.tensors;
      if (!node.pipeline || node.pipeline.fillers.some((id) => run.has(nodes[id]))) return [];
      const read = node.tensors.filter((each) => !cuts.has(each) && node.consumers.some((link) => link.tensor === each && run.has(link.to)));
      return read.length ? read : node.tensors.slice(0, 1);
    });
  }
  const found = openEnds(fed);
  const piped = found.filter(({ node }) => node.pipeline);
  // Nothing fills the pipelines of a model that was just loaded, so they are fed, and what lies behind them is not.
  const placeholders = (data.file ? openEnds([...fed, ...piped]) : found).filter(({ node }) => node.isPlaceholder);
  return { placeholders, piped };
}

// Says of a node or a link whether it lies "up" or "down" from `members`, or "both" ways.
// Within a loop nearly everything does lie both ways, so there the order within one iteration decides.
function trace(members) {
  const loops = members[0].loops.filter((loop) => members.every((node) => node.loops.includes(loop)));
  const staysInIteration = ({ from }) => !(from.isBackEdge && loops.includes(from.loops.at(-1)));
  const starts = new Set(members);
  for (const node of starts) for (const caller of functions.get(node.within)?.callers ?? []) starts.add(caller);
  const [up, down] = ["up", "down"].map((direction) => ({
    ever: walk(starts, direction),
    now: walk(starts, direction, staysInIteration),
  }));
  function side(lower, upper, isWithinIteration) {
    const [isUp, isDown] = [up.now.has(lower), down.now.has(upper)];
    if (isWithinIteration && isUp !== isDown) return isUp ? "up" : "down";
    if (up.ever.has(lower)) return down.ever.has(upper) ? "both" : "up";
    return down.ever.has(upper) ? "down" : "";
  }
  // The body of a function that the selection is not in lies where its callers do.
  const entered = new Set([...starts].map((node) => node.within));
  const own = new Set(members);
  const bodySides = new Map();
  function ofNode(node) {
    if (own.has(node)) return "own";
    if (starts.has(node)) return "down";
    return entered.has(node.within) ? side(node, node, true) : (bodySides.get(node.within) ?? "");
  }
  for (const { name, callers } of functions.values()) {
    bodySides.set(name, jointSide(callers.map((node) => (own.has(node) ? "up" : starts.has(node) ? "" : ofNode(node)))));
  }
  function ofLink(link) {
    if (own.has(link.from) && own.has(link.to)) return "own";
    if (link.call === "argument") return own.has(link.to) ? "up" : ofNode(link.to);
    if (link.call) return own.has(link.from) ? "down" : ofNode(link.from);
    return entered.has(link.to.within) ? side(link.to, link.from, staysInIteration(link)) : ofNode(link.to);
  }
  return { ofNode, ofLink };
}

function jointSide(sides) {
  const found = distinct(sides).filter((side) => side && side !== "own");
  return found.length > 1 ? "both" : (found[0] ?? (sides.includes("own") ? "own" : ""));
}
