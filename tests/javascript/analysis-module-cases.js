// Modules, promises and the libraries. The body is that of an async function of the record, `o`.

/** [top level, body, fields]. All run in parallel and on the fast path. */
export const MODULES = [
  ["", "o.a = o.b.c", "a:w b.c:r*"],
  ["", "o.a = JSON.parse(o.b + '').c", "a:w b:r*"],
  ["var URL = { a: 1 }", "o.a = URL.a", "a:w"],
  ["import { Retry as R } from 'headrace'", "if (o.a) throw new R('busy')", "a:r"],
  ["var part = async (x) => x.a", "delete (await part(o)).b", "a.b:d"],
  ["var rules = await { a: 1 }", "o.a = rules.a", "a:w"],
  ["", "o.a = createHash('sha256').update(o.b).digest('hex').slice(0, 8)", "a:w b:r*"],
  ["", "o.a = createHmac('md5', context.secrets.k).update(o.b).digest().toString()", "a:w b:r*"],
  ["", "o.a = nodeCrypto.randomUUID() + crypto.randomUUID()", "a:w"],
  [
    `var encoder = new TextEncoder();
    var key = crypto.subtle.importKey('raw', encoder.encode('k'), {}, false, ['sign'])`,
    `const mac = await crypto.subtle.sign('HMAC', await key, encoder.encode(o.b));
    o.a = [...new Uint8Array(mac)].map((byte) => byte.toString(16)).join('')`,
    "a:w b:r*",
  ],
  ["var decoder = new TextDecoder()", "o.a = decoder.decode(Buffer.from(o.b, 'hex'))", "a:w b:r*"],
  ["", "o.a = Uint8Array.from(atob(o.b), (c) => c.charCodeAt(0)).toHex()", "a:w b:r*"],
  ["", "o.a = btoa(atob(o.a))", "a:rw*"],
  ["", "var u = new URL(o.a); u.searchParams.delete('t'); o.b = u.host.trim()", "a:r* b:w"],
  ["", "o.a = Object.fromEntries(new URLSearchParams(o.b))", "a:w b:r*"],
  ["", "new URLSearchParams('').getAll('a').forEach(() => delete o.a)", "a:d"],
  ["", "for (const pair of new URLSearchParams('')) pair.forEach(() => delete o.a)", "a:d"],
  ["var T = { a: new Set() }", "var copy = structuredClone(T); copy.a.add(o.b)", "b:r*"],
];

/** [top level, body] */
export const STATEFUL_MODULES = [
  ["var hash = createHash('md5')", "hash.update(o.a)"],
  ["var hash = createHash('md5').update('a')", "hash.digest()"],
  ["var decoder = new TextDecoder()", "decoder.decode(o.a, { stream: true })"],
  ["var url = new URL('http://a')", "url.pathname = o.a"],
  ["var url = new URL('http://a')", "url.searchParams.append('a', o.a)"],
  ["var url = new URL('http://a')", "url[o.k].set('a', o.a)"],
  ["var bytes = Buffer.alloc(4)", "bytes.slice(1)[0]++"],
  ["var bytes = new Uint8Array(4)", "crypto.getRandomValues(bytes)"],
  ["var T = structuredClone({ seen: new Set() })", "T.seen.add(o.a)"],
  ["var seen = (async () => new Set())()", "(await seen).add(o.a)"],
  ["var failed = (async () => { throw {} })()", "try { await failed } catch (e) { e.n++ }"],
  ["var n = 0; async function count() { await 0; n++ }", "count()"],
];
