// Runs a program inside QuickJS. All that passes to or from Python is JSON text.
// The program shares this realm and can upset what is here, so every limit and grant is held outside.
((inputs, exchange, print, finish, clock, seed) => {
  const { parse, stringify, rawJSON } = JSON;
  function asDigits(integer) {
    const digits = String(integer);
    if (digits.length > 4300) throw new RangeError("a BigInt of over 4,300 digits can leave only as a string");
    return rawJSON(digits);
  }
  function asData(_, value) {
    if (typeof value === "bigint") return asDigits(value);
    return value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
  }
  const write = (value) => stringify(value, asData) ?? "null";

  // A leading space warns of an integer that a number would round. Looking for one is too slow to do always.
  const exactly = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const readJson = (text) => parse(text, text[0] === " " ? exactly : undefined);

  // No reply means that the run is over. An empty loop is the quickest way to the engine's next interrupt.
  function ask(host, text) {
    const reply = host(text);
    while (!reply);
    return reply;
  }

  // Calls that are made before the program next waits go out together, so `Promise.all` overlaps them.
  const waiting = [];
  const unanswered = new Map();
  const faults = new WeakMap();
  let count = 0;

  const tool = (name, args = {}) =>
    new Promise((resolve, reject) => {
      const request = `[${write(String(name))},${write(args)}]`;
      if (waiting.push({ request, resolve, reject, error: new Error() }) === 1) queueMicrotask(send);
    });

  function send() {
    const calls = waiting.splice(0);
    for (const call of calls) unanswered.set(++count, call);
    try {
      for (const reply of readJson(ask(exchange, `[${calls.map((call) => call.request)}]`))) {
        settle(unanswered.get(reply.call), reply);
        unanswered.delete(reply.call);
      }
    } catch (error) {
      finish(describe(error));
    }
  }

  // A call that waits for a decision has no reply, so no `catch` or `finally` runs. It is asked for again
  // when the program has nothing else to do.
  Object.defineProperty(globalThis, "__idle", { value: send });

  function settle({ resolve, reject, error }, { value, fault, reason, message }) {
    if (fault === undefined) return resolve(value);
    faults.set(error, fault);
    reject(Object.assign(error, { name: "ToolError", reason, message }));
  }

  const named = (name, first, options) => (first?.constructor === Object ? first : { ...options, [name]: first });
  const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const method = (name, parameter) => (first, options) => {
    const entries = Object.entries(named(parameter, first, options));
    return tool(name, Object.fromEntries(entries.map(([key, value]) => [snakeCase(key), value])));
  };
  const [read, search, bash, git] = [
    method("read", "path"), method("grep", "pattern"), method("bash", "command"), method("git", "command"),
  ];
  const grep = (pattern, options) =>
    pattern instanceof RegExp
      ? search(pattern.source, { ignoreCase: pattern.ignoreCase, ...options })
      : search(pattern, options);
  const ctx = {
    tool,
    read,
    readFile: read,
    glob: method("glob", "pattern"),
    ls: method("ls", "path"),
    grep: (...args) => grep(...args).then((hits) => hits.map((h) => `${h.path}:${h.line}:${h.text}`).join("\n")),
    bash: (...args) => bash(...args).then((result) => result.stdout + result.stderr),
    git: (...args) => git(...args).then((result) => result.stdout),
  };

  const show = (value) => (typeof value === "object" && !(value instanceof Error) ? write(value) : String(value));
  const log = (...values) => void ask(print, write(values.map(show).join(" ")));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  // Time and chance come from the effect log, so that a replay sees what the first run saw.
  const now = () => Number(ask(clock, "null"));
  const EngineDate = Date;
  globalThis.Date = EngineDate.prototype.constructor = new Proxy(EngineDate, {
    construct: (_, args, target) => Reflect.construct(EngineDate, args.length ? args : [now()], target),
    apply: () => String(new EngineDate(now())),
  });
  Date.now = now;
  let began;
  globalThis.performance = { now: (time = now()) => time - (began ??= time) };

  let a, b, c, d;
  function randomWord() { // sfc32
    if (a === undefined) [a, b, c, d] = parse(ask(seed, "null"));
    const word = (a + b + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + word) | 0;
    return word >>> 0;
  }
  Math.random = () => ((randomWord() >>> 5) * 2 ** 26 + (randomWord() >>> 6)) / 2 ** 53;

  async function main() {
    const module = await import("program.js");
    const run = module.default ?? module.__run;
    if (typeof run !== "function") {
      throw new TypeError("the program must define `export default async function run(ctx, inputs)`");
    }
    return `{"value":${write(await run(ctx, readJson(inputs)))}}`;
  }

  const describe = (error) =>
    error instanceof Error
      ? write({ fault: faults.get(error), name: `${error.name}`, message: `${error.message}`, stack: `${error.stack}` })
      : write({ name: "uncaught", message: show(error), stack: "" });

  main().catch(describe).then(finish);
})(__inputs(), __exchange, __print, __finish, __clock, __seed);
