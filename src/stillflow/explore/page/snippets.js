// The Python and the commands that feed and fetch some tensors. Text from the model only ever goes into quotes.

const PLAIN_NAME = /^[\w.][\w./>-]*:\d+$/;
const NUMPY_TYPES = /^(bool|u?int\d+|float(16|32|64)|complex\d+)$/;

const literal = (text) => `"${text.replace(/["\\]/g, "\\$&").replace(/[^ -~]/gu, escapeCharacter)}"`;
const tuple = (items) => `(${items.join(", ")}${items.length === 1 ? "," : ""})`;
const shellWord = (text) => (text.includes(">") ? `"${text}"` : text);

// A scalar is often a rate or a share, which must not be 0.
function sampleValue({ dtype, shape }) {
  const extents = tuple((shape ?? []).map((extent) => extent ?? 1));
  if (dtype === "string") return shape?.length ? `np.full(${extents}, b"", object)` : 'b""';
  if (!shape?.length) return dtype === "bool" ? "False" : /int/.test(dtype) ? "1" : "1.0";
  return `np.zeros(${extents}, ${literal(NUMPY_TYPES.test(dtype) ? dtype : /int/.test(dtype) ? dtype.slice(1) : "float32")})`;
}

// The lines that build an Example with one value for each place of each feature.
function exampleLines(variable, features) {
  const lists = { string: ["bytes_list", 'b""'], int64: ["int64_list", "0"], float32: ["float_list", "0.0"] };
  return [`${variable} = stillflow.train.Example()`, ...features.map(({ name, dtype, shape }) => {
    const [list, value] = lists[dtype] ?? lists.float32;
    const count = (shape ?? []).reduce((product, extent) => product * (extent ?? 1), 1);
    return `${variable}.features.feature[${literal(name)}].${list}.value.extend([${value}]${count === 1 ? "" : ` * ${count}`})`;
  })];
}

function pythonFor(fetches, feeds, lacksWeights) {
  const names = fetches.map(({ name }) => literal(name));
  const list = names.join().length > 40 ? ["[", ...names.map((name) => `    ${name},`), "]"].join("\n") : `[${names.join(", ")}]`;
  const parsed = feeds.filter(({ name }) => data.features[name]);
  const variableOf = (tensor) => `example${parsed.indexOf(tensor) || ""}`;
  const entries = feeds.map((tensor) => {
    if (parsed.includes(tensor)) {
      const depth = tensor.shape?.length ?? 1;
      return `    ${literal(tensor.name)}: ${"[".repeat(depth)}${variableOf(tensor)}.SerializeToString()${"]".repeat(depth)},`;
    }
    const isOpenShape = !tensor.shape || tensor.shape.includes(null);
    const shape = tensor.shape ? tuple(tensor.shape.map((extent) => extent ?? "?")) : "of any shape";
    return `    ${literal(tensor.name)}: ${sampleValue(tensor)},${isOpenShape ? `  # ${shape}` : ""}`;
  });
  const imports = [entries.some((entry) => entry.includes(": np.")) && "import numpy as np", (data.file || parsed.length) && "import stillflow"].filter(Boolean);
  const start = [
    ...(imports.length ? [...imports, ""] : []),
    ...parsed.flatMap((tensor) => exampleLines(variableOf(tensor), data.features[tensor.name])),
    ...(entries.length ? ["feeds = {", ...entries, "}"] : ["feeds = {}"]),
    `fetches = ${list}`,
  ];
  if (!data.file) return [...start, "results = sess.run(fetches, feeds)"].join("\n");
  const options = Object.entries({ ...data.file.options, ...(lacksWeights && { checkpoint: "CHECKPOINT" }) });
  const words = [literal(data.file.path), "list(feeds)", "fetches", ...options.map(([key, value]) => `${key}=${literal(value)}`)];
  return [...start, `model = stillflow.load(${words.join(", ")})`, "results = model.run(fetches, feeds)"].join("\n");
}

function commandsFor(fetches, feeds, lacksWeights) {
  const model = data.file.words + (lacksWeights ? " --checkpoint CHECKPOINT" : "");
  const flags = (flag, tensors, suffix = () => "") => tensors.map((tensor) => ` ${flag} ${shellWord(tensor.name + suffix(tensor))}`).join("");
  const isNumber = ({ dtype, shape }) => shape?.length === 0 && dtype !== "string";
  const fileOf = ({ name }) => `${name.replace(/:0$/, "").replace(/\W/g, "_")}.${data.features[name] ? "csv" : "npy"}`;
  const value = (tensor) => `=${isNumber(tensor) ? sampleValue(tensor) : fileOf(tensor)}`;
  const cuts = feeds.filter(({ node }) => !node.isPlaceholder);
  return {
    predict: `stillflow predict ${model}${flags("--feed", feeds, value)}${flags("--fetch", fetches)} --output out.npz`,
    freeze: `stillflow freeze ${model}${flags("--input", cuts)}${flags("--fetch", fetches)} --output part.pb`,
  };
}

// Why a run cannot give or take this tensor, or nothing if it can.
function whyOutOfReach({ node, dtype }) {
  if (node.within) return "lies in a function; use the op that calls it";
  if (node.loops.length) return "lies in a loop; use what leaves the loop through an Exit";
  if (node.type === "VarHandleOp" || dtype === "resource" || dtype === "variant") return "is a handle; use what reads it";
  return "";
}

// The texts by their titles, and what there is to say about them. `fetches` may hold a node without outputs.
function snippetsFor(fetches, fed) {
  if (data.file && !data.file.hasGraph) {
    const reads = fetches.map(({ node }) => `    tf.train.load_variable(${literal(data.file.path)}, ${literal(node.name)}),`);
    return { texts: { Python: ["import stillflow as tf", "", "results = [", ...reads, "]"].join("\n") }, notes: [] };
  }
  for (const each of [...fetches, ...fed]) {
    const reason = whyOutOfReach({ node: each, ...each }) || (data.file && !each.node ? "has no output to fetch" : "");
    if (reason) return { texts: {}, notes: [`${each.name} ${reason}.`] };
  }
  const { placeholders, piped } = feedsFor(fetches, fed);
  const run = walk(fetches.filter((each) => !fed.includes(each)).map((each) => each.node ?? each), "up", (link) => !fed.includes(link.tensor));
  const isUsed = (tensor) => fetches.includes(tensor) || tensor.node.consumers.some((link) => link.tensor === tensor && run.has(link.to));
  const feeds = [...fed.filter(isUsed), ...(data.file ? piped : []), ...placeholders];
  const lacksWeights = Boolean(data.file?.lacksWeights) && [...run].some((node) => node.isVariable);
  const hasCommands = data.file && [...fetches, ...feeds].every(({ name }) => PLAIN_NAME.test(name));
  const notes = [
    ...fed.filter((tensor) => !isUsed(tensor)).map(({ name }) => `${name} is not fed, since the fetches do not need it.`),
    lacksWeights && "The file holds no weights; put a checkpoint's prefix for CHECKPOINT.",
    !data.file && "sess is your session. View a saved model to get the predict and freeze commands too.",
    data.file && !hasCommands && "These names cannot be typed in a command.",
  ];
  const texts = { Python: pythonFor(fetches, feeds, lacksWeights), ...(hasCommands && commandsFor(fetches, feeds, lacksWeights)) };
  return { texts, notes: notes.filter(Boolean) };
}
