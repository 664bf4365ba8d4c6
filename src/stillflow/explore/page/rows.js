// The parts that the side panel is made of.

const panel = document.getElementById("panel");
const FIRST_ROWS = 8;
const MORE_ROWS = 1000;
const closedSections = new Set();

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: visible(text), className }));
}

// A long name wraps after a slash.
function addName(parent, tag, text) {
  add(parent, tag, "", "name").append(...visible(text).split(/(?<=\/)/).flatMap((part) => [part, document.createElement("wbr")]));
}

// A button that stays pressed while `isOn`.
function addToggle(parent, text, isOn, onclick) {
  const button = Object.assign(add(parent, "button", text, "toggle"), { onclick });
  button.setAttribute("aria-pressed", isOn);
  return button;
}

// The clipboard's own API is closed to a sandboxed frame, as in a notebook.
function addCopyButton(parent, text) {
  const button = parent.appendChild(document.getElementById("copy").content.firstElementChild.cloneNode(true));
  button.onclick = () => {
    const field = Object.assign(add(document.body, "textarea", "", "unseen"), { value: text, readOnly: true });
    field.select();
    button.classList.toggle("done", document.execCommand("copy"));
    field.remove();
    button.focus();
    setTimeout(() => button.classList.remove("done"), 1200);
  };
}

function addHeading(text, remark) {
  const heading = add(panel, "div", "", "heading");
  addName(heading, "h2", text);
  addCopyButton(heading, text);
  add(panel, "p", remark);
}

// A row has a `text`, a `remark` and perhaps a `note` below. It may have something to do `onclick`, and a text to `copy`.
function addRow(parent, { text, remark = "", note, onclick, copy, extend }) {
  const row = add(parent, "div", "", "row");
  const words = add(row, onclick ? "button" : "div", "", "words");
  addName(words, "span", text);
  add(words, "span", remark, "remark");
  if (note) add(words, "span", note, "note");
  words.onclick = onclick ?? null;
  extend?.(row);
  if (copy) addCopyButton(row, copy);
}

// A section that is closed stays so for the next selection.
function addSection(title, count) {
  const section = Object.assign(add(panel, "details"), { open: !closedSections.has(title) });
  section.dataset.title = title;
  const summary = add(section, "summary", title);
  if (count > 1) add(summary, "span", count.toLocaleString("en"));
  section.ontoggle = () => (section.open ? closedSections.delete(title) : closedSections.add(title));
  return section;
}

function addList(title, items, toRow, firstRows = FIRST_ROWS) {
  if (!items.length) return null;
  const section = addSection(title, items.length);
  const [rows, more] = [add(section, "div"), add(section, "button", "", "more")];
  function showUpTo(count) {
    for (const item of items.slice(rows.children.length, count)) addRow(rows, toRow(item));
    const left = items.length - rows.children.length;
    more.hidden = !left;
    more.textContent = left > MORE_ROWS ? `Show ${MORE_ROWS.toLocaleString("en")} more of ${left.toLocaleString("en")}` : `Show ${left} more`;
  }
  more.onclick = () => showUpTo(rows.children.length + MORE_ROWS);
  showUpTo(items.length > firstRows + 2 ? firstRows : items.length);
  return section;
}

const nodeRow = (node) => ({ text: node.name, remark: node.type, copy: node.name, onclick: () => goTo(node) });
const tensorRow = (tensor) => ({ text: tensor.name, remark: valueText(tensor), copy: tensor.name, onclick: () => goTo(tensor.node, tensor) });
const sourceRow = (link) => (link.tensor ? tensorRow(link.tensor) : { ...nodeRow(link.from), text: `^${link.from.name}`, remark: "control" });
