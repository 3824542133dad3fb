'use strict'

const assert = require('node:assert/strict')
const { Writable } = require('node:stream')
const { test } = require('node:test')
const { createObserver } = require('squad-observe')
const command = require('../support/command.js')
const { host } = require('../support/host.js')
const { assertRefused, event, observe, until, usage } = require('../support/observer.js')

const onTerminal = { skip: process.env.TERM === 'dumb' }

/** A stream whose `text()` gives all that was written to it. */
function sink(properties) {
  const writes = []
  const write = (chunk, _encoding, done) => done(void writes.push(String(chunk)))
  return Object.assign(new Writable({ write }), { text: () => writes.join('') }, properties)
}

test('a bad display option throws, naming it', () => {
  for (const display of ['yes', 1, null, [], { steam: process.stderr }, process.stdout]) {
    assertRefused({ display }, /`display`/)
  }
  assertRefused({ display: { stream: {} } }, /`display.stream`/)
})

test('a misspelt display option is answered with a list of options that has it', () => {
  assertRefused({ enabled: true, dispaly: true }, /`dispaly`.*`display`/)
})

test('without a terminal it writes a plain line for each change, and the totals of each batch', async (t) => {
  const stream = sink()
  const { observer } = observe(t, { display: { stream } })
  observer.record('Rip\x1b[2Jley\u202e', 's', event('user.message', { content: 'go' }))
  await until(() => stream.text())
  observer.record('Rip\x1b[2Jley\u202e', 's', usage())
  observer.record('Rip\x1b[2Jley\u202e', 's', event('session.idle', { aborted: true }))
  await observer.startBatch()
  await observer.close()
  const unstamped = stream.text().replace(/^\[\d+s\] /gm, '')
  const lines = unstamped.trimEnd().split('\n')
  assert.match(lines[0], /^Ripley /)
  assert.equal(lines.at(-3), 'Ripley 🛑 aborted · 1,000 in / 100 out · ~$0.0028')
  assert.match(lines.at(-2), /^Batch total: 1,000 input \/ 100 output · ~\$0.0028 estimated from list prices/)
  assert.match(lines.at(-1), /^Batch total: 0 input/)
})

test("a path below the session's working directory is shown relative to it", async (t) => {
  const stream = sink()
  const { observer, log } = observe(t, { display: { stream } })
  const call = { toolCallId: 'c', toolName: 'view', arguments: { path: '/home/dev/app/src/cart.js' } }
  observer.record('Ripley', 's', event('session.start', { context: { cwd: '/home/dev/app' } }))
  observer.record('Ripley', 's', event('user.message', { content: 'go' }))
  observer.record('Ripley', 's', event('tool.execution_start', call))
  await until(() => stream.text().includes('view'))
  assert.match(stream.text(), /view: src\/cart\.js$/m)
  observer.record('Ripley', 's', event('tool.execution_complete', { toolCallId: 'c', success: true }))
  await observer.close()
  assert.match((await command.run(['summary', log])).stdout, /view +src\/cart\.js$/m)
})

test('close() gives a stream its own write back, and leaves a later patch alone', onTerminal, async (t) => {
  const [stream, other] = [sink({ isTTY: true }), sink({ isTTY: true })]
  const observers = [stream, other].map((each) => observe(t, { display: { stream: each } }).observer)
  const inner = other.write
  const later = (other.write = (text) => inner.call(other, text))
  await Promise.all(observers.map((observer) => observer.close()))
  assert.deepEqual(
    [Object.hasOwn(stream, 'write'), stream.listenerCount('resize'), other.write],
    [false, 0, later],
  )
  const before = other.text()
  other.write('more')
  assert.equal(other.text(), `${before}more`)
})

test('a stream that fails or throws ends the table, and nothing else', async (t) => {
  const failing = new Writable({ write: (_chunk, _encoding, done) => done(new Error('full')) })
  for (const stream of [failing, { write: () => assert.fail('broken') }]) {
    const { observer } = observe(t, { display: { stream } })
    observer.record('Ripley', 's', usage())
    assert.equal((await observer.close()).totals.apiCalls, 1)
  }
})

test('a host outlives the pipe that its table goes to, and gets no signal handler', async () => {
  const run = host(async () => {
    const observer = createObserver({ display: true })
    let snapshots = 0
    observer.on('snapshot', () => snapshots++)
    await until(() => (observer.record('Ripley', 's', usage()), snapshots > 2))
    say(['SIGINT', 'SIGTERM', 'SIGHUP'].map((name) => process.listenerCount(name)))
    await observer.close()
  })
  run.child.stderr.destroy()
  const { code, said } = await run.ended
  assert.deepEqual([code, said], [0, [[0, 0, 0]]])
})
