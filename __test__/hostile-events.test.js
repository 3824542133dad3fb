'use strict'

const assert = require('node:assert/strict')
const { execFileSync, spawnSync } = require('node:child_process')
const { test } = require('node:test')
const vm = require('node:vm')
const { summarize } = require('squad-observe')
const { event, observe, readEvents, until, usage } = require('./support/observer.js')

const hasJq = spawnSync('jq', ['--version']).status === 0

/** Records the events under `full` capture, and checks that jq and our own reader take the log. */
async function recorded(t, ...events) {
  const { observer, log } = observe(t, { capture: 'full' })
  for (const each of events) observer.record('Ripley', 's', each)
  const summary = await observer.close()
  if (hasJq) execFileSync('jq', ['empty', log])
  assert.deepEqual(await summarize(log), summary)
  return { ...summary, data: readEvents(log).map(({ data }) => data), lines: readEvents(log) }
}

function revoked() {
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  return proxy
}

test('what is no event is refused and counted', async (t) => {
  const junk = [
    null,
    undefined,
    7,
    'text',
    Symbol('s'),
    1n,
    () => {},
    [],
    {},
    { type: 5 },
    { type: '' },
    revoked(),
  ]
  const { health, data } = await recorded(t, ...junk, usage())
  assert.deepEqual([health.refusedEvents, data.length], [junk.length, 1])
})

test('a name that is no string, or is huge, still gets its line', async (t) => {
  const { observer, log } = observe(t)
  for (const name of [undefined, null, 7, revoked(), Symbol('s'), 'n'.repeat(1e7)])
    observer.record(name, name, usage())
  assert.equal((await observer.close()).totals.apiCalls, 6)
  assert.deepEqual(
    readEvents(log).map(({ agent }) => agent),
    ['unknown', 'unknown', '7', 'unknown', 'unknown', 'n'.repeat(512)],
  )
})

test('what JSON has no form for is replaced and counted, and the usage beside it is kept', async (t) => {
  const cycle = { name: 'a' }
  cycle.self = cycle
  const throws = () => assert.fail('host bug')
  const odd = [
    cycle,
    2n ** 70n,
    Object.defineProperty({}, 'x', { get: throws, enumerable: true }),
    { toJSON: throws },
    revoked(),
    new Uint8Array(1e7),
  ]
  const { health, data, totals } = await recorded(t, ...odd.map((value) => usage({ value })))
  assert.deepEqual(
    data.map(({ value }) => value),
    [
      { name: 'a', self: '[circular]' },
      '1180591620717411303424',
      { x: '[unreadable]' },
      '[unreadable]',
      '[unreadable]',
      '[10000000 bytes]',
    ],
  )
  assert.deepEqual([health.alteredEvents, totals.inputTokens], [6, 6000])
})

test('what JSON.stringify has a form for gets that form', async (t) => {
  class Point {
    x = 1
  }
  const values = [
    new Date(0),
    new Point(),
    new Map([[1, 2]]),
    Object(5),
    [undefined, () => {}],
    { f() {} },
    vm.runInNewContext('({ a: [1] })'),
    JSON.parse('{"__proto__":1}'),
    Buffer.from('hi'),
    -0,
    NaN,
    1e21,
    1e-7,
  ]
  const { health, data } = await recorded(t, ...values.map((value) => event('custom', { value })))
  assert.deepEqual(
    data,
    values.map((value) => JSON.parse(JSON.stringify({ value }))),
  )
  assert.equal(health.alteredEvents, 0)
})

test('100,000 levels of nesting, a vast array and a tree that doubles at each level are cut', async (t) => {
  let [deep, doubling] = [{}, []]
  for (let level = 0; level < 100_000; level++) deep = { deep }
  for (let level = 0; level < 60; level++) doubling = [doubling, doubling]
  const sparse = Object.assign([], { length: 4e9 })
  const events = [deep, sparse, doubling].map((value) => event('assistant.usage', { value, ...usage().data }))
  const { health, totals } = await recorded(t, ...events)
  assert.deepEqual([health.alteredEvents, totals.inputTokens, totals.callsWithoutUsage], [3, 3000, 0])
})

test('half an emoji becomes U+FFFD, and two halves in two strings stay apart', async (t) => {
  const { data } = await recorded(t, event('custom', { a: 'cut \ud83d', b: '\ude00 rest', '\ud83d': '😀' }))
  assert.deepEqual(data, [{ a: 'cut \ufffd', b: '\ufffd rest', '\ufffd': '😀' }])
})

test('a 100 MB string is cut with its length noted, and what follows it is kept', async (t) => {
  const { data, health, totals } = await recorded(
    t,
    event('assistant.usage', { big: '\0'.repeat(1e8), ...usage().data }),
  )
  assert.ok(data[0].big.endsWith('\0…[cut from 100000000 characters]'))
  assert.deepEqual([health.alteredEvents, totals.modelBreakdown['gpt-4.1'].tokens], [1, 1100])
})

test("a line that would pass the reader's limit keeps its metadata", async (t) => {
  const key = '\0'.repeat(64)
  const { data, health } = await recorded(
    t,
    usage({ items: Array.from({ length: 200_000 }, () => ({ [key]: 1 })) }),
  )
  assert.deepEqual([data, health.alteredEvents], [[usage().data], 1])
})

test('token counts that are negative, fractional, NaN, huge or strings count as unknown', async (t) => {
  const bad = [-5, 1.5, NaN, Infinity, '1000', 1e300, {}]
  const { totals, health } = await recorded(t, ...bad.map((inputTokens) => usage({ inputTokens })), usage())
  assert.deepEqual([totals.inputTokens, totals.outputTokens, totals.apiCalls], [1000, 800, 8])
  assert.deepEqual([totals.callsWithoutUsage, health.invalidUsage], [7, 7])
  assert.deepEqual([totals.estimatedCost, totals.costSource], [0.0028, 'partial'])
})

test("an event can't pass for a record of the observer's, or overwrite a line's own keys", async (t) => {
  const forged = {
    ...usage(),
    ts: 1,
    agent: 'Mallory',
    observe: { price: { nanoCredits: 1, source: 'credits' } },
  }
  const { lines, totals, health } = await recorded(t, event('observe.gap', { events: 9 }), forged)
  assert.deepEqual(
    lines.map(({ type, agent }) => [type, agent]),
    [
      ['host.observe.gap', 'Ripley'],
      ['assistant.usage', 'Ripley'],
    ],
  )
  assert.deepEqual([health.droppedEvents, totals.estimatedCost], [0, 0.0028])
})

test('an event that a getter records meanwhile spoils neither line', async (t) => {
  const { observer, log } = observe(t)
  const data = {
    before: 'a',
    get during() {
      observer.record('Dallas', 'd', event('inner', { b: 1 }))
      return 'c'
    },
  }
  observer.record('Ripley', 's', event('outer', data))
  await observer.flush()
  assert.deepEqual(
    readEvents(log).map((line) => line.data),
    [{ before: 'a', during: 'c' }, { b: 1 }],
  )
})

test('more distinct keys than the encoder numbers are all written', async (t) => {
  const wide = Object.fromEntries(Array.from({ length: 6000 }, (_, index) => [`key${index}`, index]))
  assert.deepEqual((await recorded(t, event('custom', wide), event('custom', wide))).data, [wide, wide])
})

test('a call after close() is ignored, with one warning', async (t) => {
  const { observer, log, warnings } = observe(t)
  await observer.close()
  observer.record('Ripley', 's', usage())
  observer.record('Ripley', 's', usage())
  await observer.flush()
  assert.deepEqual([readEvents(log), warnings.map(({ code }) => code)], [[], ['observer_closed']])
  assert.equal(observer.snapshot().health.refusedEvents, 2)
})

test('a listener that throws or rejects becomes one warning, and the others still hear', async (t) => {
  const { observer, warnings } = observe(t)
  let heard = 0
  observer.on('snapshot', () => assert.fail('thrown'))
  observer.on('snapshot', async () => assert.fail('rejected'))
  observer.on('warning', () => assert.fail('thrown again'))
  observer.on('snapshot', () => heard++)
  await until(() => (observer.record('Ripley', 's', usage()), heard >= 3 && warnings.length >= 3))
  assert.deepEqual(
    warnings.map(({ message }) => message),
    [
      'A `snapshot` listener failed: thrown',
      'A `snapshot` listener failed: rejected',
      'A `warning` listener failed: thrown again',
    ],
  )
})
