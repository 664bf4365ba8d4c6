// What the side panel says of the whole graph, of an op, of a scope, and of a list.

// The tensors that the user has marked, which stay marked from one selection to the next.
const picked = { fetch: new Set(), feed: new Set() };
let snippetTitle = "Python";

function pick(role, tensor) {
  if (!picked[role].delete(tensor)) picked[role].add(tensor);
  picked[role === "feed" ? "fetch" : "feed"].delete(tensor);
  refreshPanel();
}

function pickingRow(tensor) {
  function extend(row) {
    for (const role of whyOutOfReach(tensor) ? [] : ["feed", "fetch"]) {
      addToggle(row, role, picked[role].has(tensor), () => pick(role, tensor)).title = `Add to the code, to ${role} it`;
    }
  }
  return { ...tensorRow(tensor), extend };
}

// The code for the marked tensors. Where none is marked to be fetched, it is for `fetches`.
function addCode(fetches, fed = []) {
  const usable = fetches.filter((each) => !picked.feed.has(each));
  const chosen = picked.fetch.size ? [...picked.fetch] : usable.length ? usable : tensorsOf(data.outputs);
  if (!chosen.length) return;
  const section = addSection("Run it");
  const { texts, notes } = snippetsFor(chosen, distinct([...picked.feed, ...fed]));
  const marks = add(section, "div", "", "marks");
  for (const [role, tensors] of Object.entries(picked)) {
    for (const tensor of tensors) addToggle(marks, `${role} ${tensor.name} ×`, true, () => pick(role, tensor));
  }
  const shown = snippetTitle in texts ? snippetTitle : "Python";
  if (shown in texts) {
    const tabs = add(section, "div", "", "tabs");
    for (const title of Object.keys(texts)) addToggle(tabs, title, title === shown, () => refreshPanel((snippetTitle = title)));
    addCopyButton(tabs, texts[shown]);
    add(section, "pre").textContent = texts[shown];
  }
  for (const note of notes) add(section, "p", note);
}

function addNeeds(members) {
  if (members[0].within) return;
  const { placeholders, piped } = feedsFor(members, [...picked.feed]);
  addList(picked.feed.size ? "Required feeds, besides those marked" : "Required feeds", placeholders, tensorRow);
  const pipelines = addList("From input pipelines", piped, tensorRow);
  if (pipelines) add(pipelines, "p", data.file ? "Nothing fills these in a loaded model, so feed them." : "Feed these unless your program fills them.");
  addList("Variables", variablesBehind(members), (node) => tensorRow(node.tensors[0]), 4);
}

function addTimes(members) {
  if (!timeOf(members)) return;
  const section = addSection("Time");
  addRow(section, { text: "wall", remark: timeText(timeOf(members)) });
  addRow(section, { text: "processor", remark: secondsText(timeOf(members, "processor")) });
  const slowest = members.filter((node) => node.time).sort((a, b) => b.time.wall - a.time.wall);
  if (members.length > 1) addList("Slowest ops", slowest, (node) => ({ ...nodeRow(node), remark: timeText(node.time.wall) }), 5);
}

function addTypes(members) {
  const byType = new Map();
  for (const node of members) byType.set(node.type, byType.get(node.type) ?? []).get(node.type).push(node);
  addList("Op types", [...byType].sort((a, b) => b[1].length - a[1].length), ([type, found]) => {
    return { text: type, remark: found.length.toLocaleString("en"), onclick: () => showList(type, found, nodeRow) };
  });
}

// Of the listed inputs, those that are needed and would not be asked for, since they are no placeholders.
const cutsOf = (inputs) => tensorsOf(Object.values(inputs).filter(({ required }) => required)).filter(({ node }) => !node.isPlaceholder && !node.pipeline);

function addSignature(name, { inputs, outputs }) {
  const entries = Object.entries({ input: inputs, output: outputs }).flatMap(([side, listed]) => Object.entries(listed).map((entry) => [side, ...entry]));
  const section = addList(`Signature ${name}`, entries, ([side, key, facts]) => {
    const tensor = tensorNamed(facts.name);
    return { ...tensorRow(tensor), text: `${side}: ${key}`, remark: `${tensor.name}  ${valueText(tensor)}`, note: facts.remark };
  });
  if (!section || !tensorsOf(outputs).length) return;
  add(section, "button", "Trace it, and show its code", "more").onclick = () => {
    Object.assign(picked, { fetch: new Set(tensorsOf(outputs)), feed: new Set(cutsOf(inputs)) });
    visit({ members: distinct(tensorsOf(outputs).map(({ node }) => node)), title: name });
  };
}

function functionRow(body) {
  const members = nodes.filter((node) => node.within === body.name);
  const result = nodes[body.outputs[0]?.[0]] ?? members.at(-1);
  return { text: body.name, remark: counted(members.length, "op"), note: body.error, copy: body.name, onclick: result && (() => goTo(result)) };
}

function showOverview() {
  const how = "Click an op to trace it, and Shift-click to fetch several. Double-click a scope to open it.";
  add(panel, "p", `${counted(nodes.filter((node) => !node.within).length, "op")}. ${how}`);
  addTimes(nodes);
  const hasSignatures = Object.keys(data.signatures).length > 0;
  addList("Inputs", data.inputs, ({ name, remark }) => ({ ...tensorRow(tensorNamed(name)), note: remark }));
  addList(hasSignatures ? "Outputs" : "Likely outputs", tensorsOf(data.outputs), tensorRow);
  for (const [name, signature] of Object.entries(data.signatures)) addSignature(name, signature);
  for (const [name, features] of Object.entries(data.features)) {
    addList(`Features of the Examples in ${name}`, features, (each) => ({ text: each.name, remark: valueText(each), copy: each.name }), 4);
  }
  addCode(tensorsOf(data.outputs), picked.fetch.size ? [] : cutsOf(data.inputs));
  addList("Stillflow cannot run", nodes.filter((node) => node.isUnsupported), nodeRow);
  addList("Functions", data.functions, functionRow, 4);
  addTypes(nodes.filter((node) => !node.within));
}

function consumerRow({ from, to, tensor }, isNamed) {
  const read = !tensor ? "waits for it" : isNamed ? `reads ${tensor.name}` : from.tensors.length > 1 ? `reads :${tensor.index}` : "";
  return { ...nodeRow(to), remark: [to.type, read].filter(Boolean).join(" · ") };
}

const distinctLinks = (links, key) => [...new Map(links.map((link) => [key(link), link])).values()];
const consumersAmong = (links) => distinctLinks(links, ({ from, to, index }) => `${from.id}:${index}>${to.id}`).sort((a, b) => Boolean(a.to.aside) - Boolean(b.to.aside));

function showNode(node, tensor) {
  const remarks = [node.isUnsupported && "Stillflow cannot run it", node.loops.length && "in a loop", node.aside && `set aside with ${node.aside}`];
  addHeading(node.name, [node.type, ...remarks, node.origin && `built at ${node.origin}`].filter(Boolean).join(" · "));
  addTimes([node]);
  addList("Inputs", node.links, sourceRow);
  addList("Outputs", node.tensors, pickingRow);
  addList("Consumers", consumersAmong(node.consumers), (link) => consumerRow(link, false), 5);
  addList("Calls", node.calls, ({ attr, name }) => ({ ...functionRow(functions.get(name)), remark: attr }));
  addList("Called by", distinct(functions.get(node.within)?.callers), nodeRow);
  addNeeds([node]);
  // The value of a resource variable is what a read gives.
  const read = node.type === "VarHandleOp" && node.consumers.find(({ to }) => to.type === "ReadVariableOp" && !to.controls.length)?.to;
  addCode(read ? read.tensors : tensor ? [tensor] : node.tensors.length ? [...(node.ends ?? node.tensors.slice(0, 1))] : [node]);
  addList("Attributes", node.attrs, ([text, remark]) => ({ text, remark, copy: remark }), 20);
}

// A scope, or the outputs of a signature.
function showGroup(title, members) {
  const inside = new Set(members);
  const entering = members.flatMap((node) => node.links).filter(({ from }) => !inside.has(from) && !from.weight);
  const leaving = members.flatMap((node) => node.consumers).filter(({ to }) => to.item && !inside.has(to));
  const given = distinct([...members.flatMap((node) => [...(node.ends ?? [])]), ...leaving.map((link) => link.tensor)]).filter(Boolean);
  addHeading(title, counted(members.length, "op"));
  addTimes(members);
  addList("Inputs", distinctLinks(entering, ({ from, index }) => `${from.id}:${index}`), sourceRow);
  addList("Outputs", given, pickingRow);
  addList("Consumers", consumersAmong(leaving), (link) => consumerRow(link, given.length > 1), 5);
  addNeeds(members);
  const reachable = given.filter((tensor) => !whyOutOfReach(tensor));
  if (given.length) addCode(reachable.length ? reachable : given);
  addTypes(members);
}

// Names are matched whole first, and the model's own ops come before the rest.
function matches(text) {
  const query = text.trim().toLowerCase().replace(/^\^|:\d*$/g, "");
  const rank = (node) => (node.name.toLowerCase() === query ? 0 : node.aside ? 3 : node.weight ? 2 : 1);
  const found = nodes.filter((node) => [node.name, node.type].some((each) => each.toLowerCase().includes(query)));
  return found.sort((a, b) => rank(a) - rank(b));
}

function showMatches(text) {
  const toRow = (node) => ({ ...nodeRow(node), remark: node.type + (node.within ? " · in a function" : "") });
  if (!addList("Found", matches(text), toRow, 100)) add(panel, "p", "No name or op type contains that.");
}
