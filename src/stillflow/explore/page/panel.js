// Selection, search, the side panel and the controls.

const panel = document.getElementById("panel");
const search = document.getElementById("search");
const upkeep = document.getElementById("upkeep");
const MOST_ROWS = 100;
const MOST_UNFOLDED = 1500;
const READABLE_SCALE = 0.75;
let selected = [];

function add(parent, tag, text, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// Each row is a text, a remark, and optionally the node that a click goes to.
function section(title, list, toRow) {
  if (!list.length) return;
  add(panel, "h3", title);
  for (const [text, remark, node] of list.slice(0, MOST_ROWS).map(toRow)) {
    const row = add(panel, node ? "button" : "div", "", "row");
    add(row, "span", text);
    add(row, "span", remark);
    if (node) row.onclick = () => goTo(node);
  }
  if (list.length > MOST_ROWS) add(panel, "p", `and ${(list.length - MOST_ROWS).toLocaleString("en")} more`);
}

const nodeRow = (node) => [node.name, node.type, node];
const tensorRow = (node, index) => [`${node.name}:${index}`, `${node.outputs[index][0]} ${shapeText(node, index)}`, node];
const sourceRow = (link) => (link.index < 0 ? [`^${link.from.name}`, "control", link.from] : tensorRow(link.from, link.index));

function typeCounts(members) {
  const counts = new Map();
  for (const node of members) counts.set(node.type, (counts.get(node.type) ?? 0) + 1);
  section("Ops", [...counts].sort((a, b) => b[1] - a[1]), ([type, count]) => [type, count.toLocaleString("en")]);
}

function showOverview() {
  panel.replaceChildren();
  add(panel, "p", `${counted(nodes.length, "op")}. Click one to trace it; double-click a scope to open it. Drag or scroll to move, Ctrl-scroll to zoom.`);
  section("Inputs", data.inputs, (id) => tensorRow(nodes[id], 0));
  section("Outputs", data.outputs, (id) => tensorRow(nodes[id], 0));
  section("Stillflow cannot run", data.unsupported, (id) => nodeRow(nodes[id]));
  typeCounts(nodes);
}

function showNode(node) {
  panel.replaceChildren();
  add(panel, "h2", node.name);
  add(panel, "p", node.type + (node.unsupported ? ", which Stillflow cannot run" : ""));
  section("Inputs", node.links, sourceRow);
  section("Outputs", node.outputs, (_, index) => tensorRow(node, index).slice(0, 2));
  section("Consumers", [...new Set(node.followers)], nodeRow);
  section("Attributes", node.attrs, (attr) => attr);
}

function showScope(scope) {
  const inside = new Set(scope.members);
  const distinct = (links) => [...new Map(links.map((link) => [`${link.from.name}:${link.index}`, link])).values()];
  const entering = distinct(scope.members.flatMap((node) => node.links).filter((link) => !inside.has(link.from)));
  const weights = new Set(entering.map((link) => link.from.weight).filter((node) => node?.outputs[0][1]?.length));
  panel.replaceChildren();
  add(panel, "h2", scope.isRun ? scope.label : scope.key);
  add(panel, "p", counted(inside.size, "op"));
  section("Inputs", entering.filter((link) => !link.from.weight), sourceRow);
  section("Variables and constants", [...weights], (node) => tensorRow(node, 0));
  const consumers = scope.members.flatMap((node) => node.followers).filter((node) => node.item && !inside.has(node));
  section("Consumers", [...new Set(consumers)], nodeRow);
  typeCounts(scope.members);
}

function highlight() {
  const own = new Set(selected);
  const [up, down] = [reach(selected, "sources"), reach(selected, "followers")];
  document.body.classList.toggle("tracing", own.size > 0);
  for (const { element, members, target, children } of drawnItems) {
    const holdsOwn = !target && members.some((node) => own.has(node));
    const isWhole = members.length === own.size && members.every((node) => own.has(node));
    element.classList.toggle("selected", holdsOwn && (isWhole || !children || !element.classList.contains("open")));
    element.classList.toggle("up", members.some((node) => up.has(node)));
    element.classList.toggle("down", members.some((node) => down.has(node)));
  }
  for (const { element, links } of drawnEdges) {
    element.classList.toggle("up", links.some(({ to }) => up.has(to) || own.has(to)));
    element.classList.toggle("down", links.some(({ from }) => down.has(from) || own.has(from)));
  }
}

function redraw() {
  draw();
  highlight();
}

function select(item) {
  selected = item?.members ?? [];
  highlight();
  if (!item) showOverview();
  else if (item.node) showNode(item.node);
  else showScope(item);
}

function goTo(node) {
  if (node.upkeep && !upkeep.checked) root = buildTree((upkeep.checked = true));
  // A constant or a variable shows on the first op that uses it.
  const { item } = node.item ? node : [...reach([node], "followers")].find((user) => user.item);
  for (let scope = item.parent; scope !== root; scope = scope.parent) if (!isOpen(scope)) setOpen(scope, true);
  selected = [node];
  redraw();
  showNode(node);
  frame(item, 1);
}

// The scope stays where it is on the screen.
function toggle(scope) {
  const [x, y] = [scope.left + scope.width / 2, scope.top];
  setOpen(scope, !isOpen(scope));
  redraw();
  moveCamera(camera.x + (x - scope.left - scope.width / 2) * camera.scale, camera.y + (y - scope.top) * camera.scale);
}

function matches() {
  const query = search.value.trim().toLowerCase().replace(/:\d*$/, "");
  const rank = (node) => (node.name.toLowerCase() === query ? 0 : node.upkeep ? 3 : node.weight ? 2 : 1);
  const found = nodes.filter((node) => [node.name, node.type].some((text) => text.toLowerCase().includes(query)));
  return found.sort((a, b) => rank(a) - rank(b));
}

// Opens scopes, in the order given, while at most `most` boxes would show.
function unfold(scopes, most) {
  let shown = drawnItems.length || root.children.length;
  for (const scope of scopes) {
    if (shown + scope.children.length > most) continue;
    shown += scope.children.length;
    setOpen(scope, true);
  }
}

function showFromTop() {
  redraw();
  frame(root, READABLE_SCALE);
  const model = reach(data.outputs.map((id) => nodes[id]), "sources");
  const first = root.children.find((item) => item.members.some((node) => node.end && model.has(node)));
  const isTooWide = root.width * camera.scale > canvas.clientWidth;
  if (!first || !isTooWide) return;
  const { scale } = camera;
  moveCamera(canvas.clientWidth / 2 - (first.left + first.width / 2) * scale, 60 - first.top * scale);
}

function followPointer() {
  let drag = null;
  const itemAt = (event) => event.target.closest(".item")?.item;
  canvas.onpointerdown = (event) => (drag = { x: event.clientX, y: event.clientY, from: { ...camera } });
  window.onpointermove = (event) => {
    if (!drag || !event.buttons) return;
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(dx, dy) > 4;
    if (drag.moved) moveCamera(drag.from.x + dx, drag.from.y + dy);
  };
  canvas.onclick = (event) => {
    const [item, moved] = [itemAt(event), drag?.moved];
    drag = null;
    if (moved) return;
    if (event.target.matches(".handle")) event.detail < 2 && toggle(item);
    else if (item?.target) goTo(item.members[0]);
    else select(item);
  };
  canvas.ondblclick = (event) => itemAt(event)?.children && !event.target.matches(".handle") && toggle(itemAt(event));
  window.onpointerup = (event) => canvas.contains(event.target) || (drag = null);
  const onWheel = (event) => {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1;
    const pinch = Math.max(-30, Math.min(30, event.deltaY * unit));
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-pinch / 120), event.clientX, event.clientY);
    else moveCamera(camera.x - event.deltaX * unit, camera.y - event.deltaY * unit);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

function connectControls() {
  const actions = {
    fit: () => frame(root, 0),
    "zoom-in": () => zoom(1.3),
    "zoom-out": () => zoom(1 / 1.3),
    unfold: () => {
      unfold(drawnItems.filter((item) => item.children && !isOpen(item)), MOST_UNFOLDED);
      showFromTop();
    },
    fold: () => {
      openKeys.clear();
      actions.upkeep();
    },
    upkeep: () => {
      root = buildTree(upkeep.checked);
      showFromTop();
    },
  };
  for (const [id, action] of Object.entries(actions)) document.getElementById(id).addEventListener("click", action);
  search.oninput = () => {
    if (!search.value.trim()) return showOverview();
    const found = matches();
    panel.replaceChildren();
    if (!found.length) add(panel, "p", "No name or op type contains that.");
    section(`${found.length.toLocaleString("en")} found`, found, nodeRow);
  };
  window.onkeydown = ({ key, target }) => {
    if (key === "Enter" && target === search && matches().length) goTo(matches()[0]);
    if (key === "Escape") select(null);
    if (key !== "/" || target === search) return true;
    search.focus();
    return false;
  };
}

// A link may name a node after `#`.
function linkedNode() {
  const name = new URLSearchParams(`name=${location.hash.slice(1)}`).get("name").replace(/:\d+$/, "");
  return nodes.find((node) => node.name === name) ?? nodes[data.selected];
}

document.title = document.getElementById("title").textContent = data.title;
document.getElementById("upkeep-text").textContent = `Training, saving and summaries (${counted(data.upkeep.length, "op")})`;
if (!data.upkeep.length) document.getElementById("upkeep-label").style.display = "none";
root = buildTree((upkeep.checked = data.upkeep.length === nodes.length));
// A model that sits in one scope would otherwise open as a single box.
for (let scope = root; scope?.children.length < 12; ) {
  const { members, children } = scope;
  scope = children.find((child) => child.children && child.members.length > 0.6 * members.length);
  if (scope) unfold([scope], 2 * MOST_CHILDREN);
}
followPointer();
connectControls();
showOverview();
const showStart = () => (linkedNode() ? goTo(linkedNode()) : showFromTop());
showStart();
// A notebook may size the frame only later. Once the user has acted, the view is theirs.
window.onresize = showStart;
for (const type of ["pointerdown", "keydown", "wheel"]) window.addEventListener(type, () => (window.onresize = null));
window.onhashchange = () => linkedNode() && goTo(linkedNode());
