'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const vm = require('node:vm')
const { closeAndReread, event, observe, readEvents, until, usage } = require('../support/observer.js')
const { recorded } = require('../support/recorded.js')
const { pluck } = require('../support/values.js')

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
  const agents = pluck(readEvents(log), 'agent')
  assert.deepEqual(agents, ['unknown', 'unknown', '7', 'unknown', 'unknown', 'n'.repeat(512)])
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
  assert.deepEqual(pluck(data, 'value'), [
    { name: 'a', self: '[circular]' },
    '1180591620717411303424',
    { x: '[unreadable]' },
    '[unreadable]',
    '[unreadable]',
    '[10000000 bytes]',
  ])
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

test('half an emoji becomes U+FFFD, and two halves in two strings stay apart', async (t) => {
  const { data } = await recorded(t, event('custom', { a: 'cut \ud83d', b: '\ude00 rest', '\ud83d': '😀' }))
  assert.deepEqual(data, [{ a: 'cut \ufffd', b: '\ufffd rest', '\ufffd': '😀' }])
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
  assert.deepEqual(pluck(readEvents(log), 'data'), [{ before: 'a', during: 'c' }, { b: 1 }])
})

test('all keys are written, even more than the encoder has numbers for', async (t) => {
  const wide = Object.fromEntries(Array.from({ length: 6000 }, (_, index) => [`key${index}`, index]))
  assert.deepEqual((await recorded(t, event('custom', wide), event('custom', wide))).data, [wide, wide])
})

test('a call after close() is ignored, with one warning', async (t) => {
  const { observer, log, warnings } = observe(t)
  await observer.close()
  observer.record('Ripley', 's', usage())
  observer.record('Ripley', 's', usage())
  await observer.flush()
  assert.deepEqual([readEvents(log), pluck(warnings, 'code')], [[], ['observer_closed']])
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
  assert.deepEqual(pluck(warnings, 'message'), [
    'A `snapshot` listener failed: thrown',
    'A `snapshot` listener failed: rejected',
    'A `warning` listener failed: thrown again',
  ])
})

test('a session keeps a bounded number of hooks, skills, servers and denials', async (t) => {
  const { observer, record } = observe(t)
  for (let index = 0; index < 500; index++) {
    const name = `n${index}`
    record(
      event('hook.start', { hookInvocationId: name, hookType: name }),
      event('hook.end', { hookInvocationId: name, success: false }),
      event('skill.invoked', { name }),
      event('session.mcp_server_status_changed', { serverName: name, status: 'connected' }),
      event('tool.execution_start', { toolCallId: name, toolName: name }),
      event('tool.execution_complete', { toolCallId: name, success: false, error: { code: 'denied' } }),
    )
  }
  const [{ hooks, skills, mcpServers, denials, deniedCalls }] = (await closeAndReread(observer)).sessions
  assert.deepEqual(
    [hooks, skills, mcpServers, denials].map(({ length }) => length),
    [64, 64, 64, 10],
  )
  assert.deepEqual([deniedCalls, denials.at(-1).tool, hooks[0].failures], [500, 'n499', 1])
})
