// Moving and zooming, by mouse, wheel and fingers.

const camera = { x: 0, y: 0, scale: 1 };
const READABLE_SCALE = 0.75;
const isEmbedded = window !== window.top;
// How the view was last framed, until the user moves it. It is done again when the canvas changes size.
let framing = null;
let wasDragged = false;

function moveCamera(x, y, scale = camera.scale) {
  framing = null;
  Object.assign(camera, { x, y, scale });
  world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const ratio = Math.min(Math.max(camera.scale * factor, 0.005), 3) / camera.scale;
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, camera.scale * ratio);
}

// Centres an item, no smaller than `leastScale`. One that is then too tall shows its top, and one too wide, `first`.
function frame(item, leastScale, first = null) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.max(Math.min((width - 24) / item.width, (height - 24) / item.height, 1.1), leastScale, 0.005);
  const isCut = first && item.width * scale > width;
  const centre = width / 2 - (isCut ? first.left + first.width / 2 : item.left + item.width / 2) * scale;
  // Moving further than to the item's edge would only show empty space.
  const x = isCut ? Math.max(Math.min(centre, -item.left * scale), width - (item.left + item.width) * scale) : centre;
  const isTall = item.height * scale > height;
  const y = isTall ? 16 - (isCut ? first.top : item.top + HEADER * (item === root)) * scale : (height - item.height * scale) / 2 - item.top * scale;
  moveCamera(x, y, scale);
  framing = () => frame(item, leastScale, first);
}

// A notebook builds its frames out of sight, and gives them a size only later.
function followResizing() {
  let last = null;
  new ResizeObserver(() => {
    const size = { width: canvas.clientWidth, height: canvas.clientHeight };
    if (!size.width || !size.height) return;
    if (framing) framing();
    else if (last) moveCamera(camera.x + (size.width - last.width) / 2, camera.y + (size.height - last.height) / 2);
    last = size;
  }).observe(document.querySelector("main"));
}

function followPointers() {
  const pointers = new Map();
  let start = null;
  function pointOf(event) {
    const corner = canvas.getBoundingClientRect();
    return { x: event.clientX - corner.x, y: event.clientY - corner.y };
  }
  // The middle of the one or two fingers that are down, and their distance.
  function grip() {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, (start = pointOf(event)));
    wasDragged = pointers.size > 1;
  };
  window.onpointermove = (event) => {
    if (!pointers.has(event.pointerId) || !event.buttons) return;
    const [point, before] = [pointOf(event), grip()];
    wasDragged ||= Math.hypot(point.x - start.x, point.y - start.y) > (event.pointerType === "touch" ? 10 : 4);
    if (!wasDragged) return;
    pointers.set(event.pointerId, point);
    const after = grip();
    moveCamera(camera.x + after.x - before.x, camera.y + after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
  };
  window.onpointerup = window.onpointercancel = (event) => pointers.delete(event.pointerId);
  function onWheel(event) {
    const isPinch = event.ctrlKey || event.metaKey;
    // Until the graph is clicked, the wheel scrolls the notebook around it.
    if (isEmbedded && !isPinch && !document.hasFocus()) return;
    event.preventDefault();
    const [unit, { x, y }] = [event.deltaMode ? 20 : 1, pointOf(event)];
    if (isPinch) zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY * unit)) / 100), x, y);
    else moveCamera(camera.x - event.deltaX * unit, camera.y - event.deltaY * unit);
  }
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
