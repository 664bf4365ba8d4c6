// What is selected, the way back, and the controls.

const search = document.getElementById("search");
const MOST_UNFOLDED = 1500;
const FEW_BOXES = 10;
const shownKinds = new Set();
// Each place that was visited: its `members`, and perhaps a `tensor`, a `title` or a `list`.
const trail = [{ members: [] }];
let step = 0;
// The browser's own Back works too, but a notebook's history is not ours. The mark tells ours from an earlier load's.
const historyMark = Math.random();

function fillPanel() {
  const { members, tensor, title, list } = trail[step];
  panel.replaceChildren();
  if (search.value.trim()) showMatches(search.value);
  else if (list) addList(title, list.items, list.toRow, 100);
  else if (title) showGroup(title, members);
  else if (members.length) showNode(members[0], tensor);
  else showOverview();
  panel.scrollTop = 0;
  document.getElementById("back").disabled = step === 0;
  document.getElementById("forward").disabled = step === trail.length - 1;
}

function refreshPanel() {
  const { scrollTop } = panel;
  highlight(trail[step].members, [...picked.feed]);
  fillPanel();
  panel.scrollTop = scrollTop;
}

function redraw() {
  draw();
  highlight(trail[step].members, [...picked.feed]);
  const count = omittedLinks().length;
  Object.assign(document.getElementById("omitted"), { hidden: !count, textContent: `${counted(count, "edge")} not drawn` });
  for (const box of document.querySelectorAll("#aside input")) box.checked = shownKinds.has(box.name);
}

function rememberView() {
  trail[step].view = { ...camera, keys: [...openKeys], kinds: [...shownKinds], query: search.value };
}

function visit(place) {
  const last = trail[step];
  const isSame = !search.value && !place.list && last.title === place.title && last.members[0] === place.members[0];
  rememberView();
  if (!isSame) trail.length = ++step;
  trail[step] = place;
  const link = place.title || !place.members.length ? "#" : `#${encodeURIComponent(visible(place.members[0].name)).replaceAll("%2F", "/")}`;
  if (!isEmbedded && !isSame) history.pushState({ historyMark, step }, "", link);
  search.value = "";
  highlight(place.members, [...picked.feed]);
  fillPanel();
}

function returnTo(index) {
  rememberView();
  step = index;
  const { x, y, scale, keys, kinds, query } = trail[step].view;
  for (const [set, items] of [[openKeys, keys], [shownKinds, kinds]]) {
    set.clear();
    for (const item of items) set.add(item);
  }
  search.value = query;
  root = buildTree(shownKinds);
  redraw();
  fillPanel();
  moveCamera(x, y, scale);
}

const showList = (title, items, toRow) => visit({ members: [], title, list: { items, toRow } });

// Opens what hides a node, and centres it.
function reveal(node) {
  // A constant or a variable shows on the first op that uses it.
  const host = () => (node.item ? node : [...walk([node], "down", ({ from }) => from.weight)].find((user) => user.item));
  if (node.aside && !shownKinds.has(node.aside)) root = buildTree(shownKinds.add(node.aside));
  const { item } = host();
  for (let scope = item.parent; scope !== root; scope = scope.parent) if (!isOpen(scope)) setOpen(scope, true);
  redraw();
  frame(item, 1);
}

function goTo(node, tensor) {
  visit({ members: [node], tensor });
  reveal(node);
}

// The scope stays where it is on the screen.
function toggle(scope) {
  const [x, y] = [scope.left + scope.width / 2, scope.top];
  setOpen(scope, !isOpen(scope));
  redraw();
  moveCamera(camera.x + (x - scope.left - scope.width / 2) * camera.scale, camera.y + (y - scope.top) * camera.scale);
}

// Opens scopes, in the order given, while at most `most` boxes would show.
function unfold(scopes, most) {
  let shown = drawnItems.length;
  for (const scope of scopes) {
    if (shown + scope.children.length > most) continue;
    shown += scope.children.length;
    setOpen(scope, true);
  }
}

function showFromTop() {
  redraw();
  const inputs = new Set(tensorsOf(data.inputs.filter(({ required }) => required)).map(({ node }) => node));
  const candidates = drawnItems.filter((item) => !isOpen(item) && !item.isPort).sort((a, b) => a.top - b.top);
  frame(root, READABLE_SCALE, candidates.find((item) => item.members.some((node) => inputs.has(node))) ?? candidates[0]);
}

function onCanvasClick(event) {
  const item = event.target.closest(".item")?.item;
  if (wasDragged) return;
  if (event.target.matches(".handle")) return event.detail < 2 && toggle(item);
  if (item?.isPort) return item.members.length > 1 ? showList(item.label, item.members, nodeRow) : goTo(item.members[0]);
  const [tensor] = item?.node?.tensors ?? [];
  if (event.shiftKey && tensor) {
    const { members, title, tensor: earlier = members[0]?.tensors[0] } = trail[step];
    if (!picked.fetch.size && earlier && !title && earlier !== tensor) picked.fetch.add(earlier);
    pick("fetch", tensor);
  }
  visit({ members: item?.members ?? [], title: item?.children && (item.isRun ? item.label : item.key.slice(0, -1)) });
}

function addKindBoxes() {
  const holder = document.getElementById("aside");
  for (const kind of ["training", "saving", "summaries", "initializing", "unused functions"]) {
    const count = nodes.filter((node) => node.aside === kind).length;
    if (!count) continue;
    const label = Object.assign(add(holder, "label"), { title: `Show the ${counted(count, "op")} that are set aside as ${kind}` });
    const box = Object.assign(add(label, "input"), { type: "checkbox", name: kind });
    label.append(kind);
    add(label, "span", count.toLocaleString("en"));
    box.onchange = () => {
      shownKinds[box.checked ? "add" : "delete"](kind);
      root = buildTree(shownKinds);
      showFromTop();
    };
  }
}

function connectControls() {
  const go = (steps) => (isEmbedded ? returnTo(step + steps) : history.go(steps));
  const edgeRow = (link) => ({ ...nodeRow(link.to), text: `${link.tensor?.name ?? `^${link.from.name}`} → ${link.to.name}`, remark: "" });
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
      root = buildTree(shownKinds);
      showFromTop();
    },
    back: () => go(-1),
    forward: () => go(1),
    title: () => {
      for (const tensors of Object.values(picked)) tensors.clear();
      visit({ members: [] });
    },
    omitted: () => showList("Edges not drawn", omittedLinks(), edgeRow),
    sheet: () => document.body.classList.toggle("lowered"),
  };
  for (const [id, action] of Object.entries(actions)) document.getElementById(id).addEventListener("click", action);
  canvas.addEventListener("click", onCanvasClick);
  canvas.ondblclick = ({ target }) => target.closest(".item")?.item.children && !target.matches(".handle") && toggle(target.closest(".item").item);
  search.oninput = fillPanel;
  window.onkeydown = ({ key, target }) => {
    const [first] = key === "Enter" && target === search && search.value.trim() ? matches(search.value) : [];
    if (first) goTo(first, first.tensors.find(({ name }) => name === search.value.trim()));
    if (key === "Escape") actions.title();
    if (key !== "/" || target === search) return true;
    search.focus();
    return false;
  };
  window.onpopstate = ({ state }) => {
    if (state?.historyMark === historyMark && trail[state.step]) return returnTo(state.step);
    rememberView();
    trail.length = ++step;
    search.value = "";
    arrive([]);
  };
}

// Starts at the node that the link names after `#`, or else at the first of `names`, with all of those marked.
function arrive(names) {
  const linked = new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");
  const found = (linked ? [linked] : names).map((name) => tensorNamed(name) ?? nodeNamed.get(name)).filter(Boolean);
  const [first] = found;
  if (found.length > 1) picked.fetch = new Set(found.filter((each) => each.node));
  trail[step] = { members: first ? [first.node ?? first] : [], tensor: first?.node && first };
  if (!isEmbedded) history.replaceState({ historyMark, step }, "");
  if (first) reveal(first.node ?? first);
  else showFromTop();
  fillPanel();
}

document.title = document.getElementById("title").textContent = visible(data.title);
document.querySelector(".key.heat").hidden = !totalTime;
// What takes a noticeable part of a profiled run is shown, and so is everything in a graph that has no model.
for (const kind of distinct(nodes.map((node) => node.aside)).filter(Boolean)) {
  if (timeOf(nodes.filter((node) => node.aside === kind)) > 0.1 * totalTime || nodes.every((node) => node.aside)) shownKinds.add(kind);
}
root = buildTree(shownKinds);
// A model that sits in one scope would otherwise open as a single box.
for (let scope = root, boxes = 0; scope && (boxes += scope.children.length) < FEW_BOXES; ) {
  const { members, children } = scope;
  scope = children.find((child) => child.children && child.members.length > 0.6 * members.length);
  if (scope) setOpen(scope, true);
}
addKindBoxes();
followPointers();
followResizing();
connectControls();
arrive(data.selected ?? []);
