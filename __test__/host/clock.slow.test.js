'use strict'

// What depends on the passing of time. The engine's clocks are held here, and move only when a test advances them.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { heldSteadyClock, heldWallClock, sleepingSteadyClock } = require('../support/clock.js')
const { host, said } = require('../support/host.js')
const { logFile } = require('../support/logs.js')
const { event, until, usage } = require('../support/observer.js')
const { needsPreload } = require('../support/preload.js')

describe('on a held clock', needsPreload, () => {
  test('snapshots come at least 250 ms apart, and end on the last state', async () => {
    const main = async () => {
      const heard = []
      const observer = createObserver().on('snapshot', ({ state, totals }) =>
        heard.push(`${state} ${totals.apiCalls}`),
      )
      // close() does the spacing of the last snapshot itself, by this clock.
      performance.now = () => 0
      await support('clock.js').spendInRounds(observer, heard)
      setTimeout(() => heard.push('250 ms later'), 250)
      await observer.close()
      say(heard)
    }
    assert.deepEqual(await said(main, { env: heldSteadyClock().env }), [
      ['live 1', 'live 6', 'live 11', 'live 16', '250 ms later', 'finished 21'],
    ])
  })

  test('a storm of events gives at most four frames a second, and the last is the last state', async () => {
    const main = async () => {
      const frames = []
      const write = (chunk, _encoding, done) => done(void frames.push(String(chunk)))
      const stream = new (require('node:stream').Writable)({ write })
      const observer = createObserver({
        display: { stream: Object.assign(stream, { isTTY: true, columns: 100, rows: 30 }) },
      })
      await support('clock.js').spendInRounds(observer, frames)
      await observer.close()
      say(frames.map((frame) => frame.match(/([\d,]+) input/)[1]))
    }
    assert.deepEqual(await said(main, { env: { ...heldSteadyClock().env, TERM: 'xterm' } }), [
      ['1,000', '6,000', '11,000', '16,000', '21,000'],
    ])
  })

  test('replay() never runs ahead of the pace, and time passes in its snapshots during a pause', async () => {
    const main = async (log) => {
      let [clockMs, playedAt] = [0, undefined]
      const snapshots = []
      const onSnapshot = ({ elapsedMs, diagnostics }) => snapshots.push({ clockMs, elapsedMs, diagnostics })
      const records = replay(log, { speed: 500, onSnapshot })
      await records.next()
      records.next().then(() => (playedAt = clockMs))
      const advanceUntil = (stepMs, condition) =>
        until(() => condition() || ((clockMs += stepMs), advance(stepMs)))
      await advanceUntil(25, () => snapshots.some(({ diagnostics }) => diagnostics.length > 0))
      await advanceUntil(500, () => playedAt !== undefined)
      say({ snapshots, playedAt })
    }
    // The held clock must stay behind the system's, which may have started only a minute ago.
    const PAUSE_MS = 10_000_000
    const log = logFile([0, PAUSE_MS].map((ts) => ['user.message', { content: 'go' }, { ts }]))
    const [{ snapshots, playedAt }] = await said(main, { argument: log, env: heldSteadyClock().env })
    assert.ok(playedAt >= PAUSE_MS / 500, `played at ${playedAt}`)
    assert.ok(snapshots.some(({ elapsedMs, diagnostics }) => elapsedMs < PAUSE_MS && diagnostics.length > 0))
    // The held clock is exact to a millisecond.
    assert.deepEqual(
      snapshots.filter(({ clockMs, elapsedMs }) => elapsedMs > 500 * (clockMs + 1)),
      [],
    )
  })

  test('a feature list that stays bad gives one warning', async () => {
    const main = async () => {
      fs.writeFileSync('feature_list.json', '{}')
      const observer = createObserver({ build: { featureList: 'feature_list.json' } })
      observer.on('warning', ({ message }) => say(message))
      for (let round = 0; round < 3; round++) {
        // A flush has the list read again.
        await observer.flush()
        advance(6000)
      }
      await observer.close()
    }
    const warnings = await said(main, { env: heldSteadyClock().env })
    assert.equal(warnings.length, 1)
    assert.match(warnings[0], /feature_list\.json can't be used.*not an array/)
  })

  test("a budget's abort does not wait for the engine's next tick", async () => {
    const main = async () => {
      const observer = createObserver({ budget: { perAgentUsd: 0.001, action: 'abort' } })
      let [deliver, isAborted] = [undefined, false]
      const session = {
        sessionId: 's',
        on: (handler) => (deliver = handler),
        abort: () => (isAborted = true),
      }
      observer.attach(session, 'Ripley')
      deliver(event('user.message'))
      await observer.flush()
      deliver(usage())
      say(await until(() => isAborted))
      await observer.close()
    }
    assert.deepEqual(await said(main, { env: sleepingSteadyClock().env }), [true])
  })

  test('a process that was frozen reports no stall, and logs the time that never passed', async () => {
    const clocks = [heldWallClock(), sleepingSteadyClock()]
    const main = async () => {
      const observer = createObserver({ batchId: 'batch', slowAfterMs: 4000 })
      observer.record('Ripley', 's', event('tool.execution_start', { toolCallId: 't', toolName: 'bash' }))
      await observer.flush()
      say('busy')
      process.stdin.resume().on('end', async () => say(await observer.close()))
    }
    const run = host(main, { env: { ...clocks[0].env, ...clocks[1].env } })
    await until(() => run.said().length)
    // The engine tells a freeze by waking later than it meant to, so it must be asleep when the freeze begins.
    const tasks = `/proc/${run.child.pid}/task`
    // A thread may end between the listing and the reading.
    const statusOf = (task) => fs.promises.readFile(`${tasks}/${task}/status`, 'utf8').catch(() => '')
    await until(async () => !/^State:\s[^S]/m.test(await Promise.all(fs.readdirSync(tasks).map(statusOf))))
    run.child.kill('SIGSTOP')
    for (const clock of clocks) clock.advance(6000)
    run.child.kill('SIGCONT')
    run.child.stdin.end()
    const [, summary] = (await run.ended).said
    assert.deepEqual(summary.diagnostics, [])
    assert.match(fs.readFileSync(run.log, 'utf8'), /"observe\.clock"/)
    assert.deepEqual(await summarize(run.log), summary)
  })
})
