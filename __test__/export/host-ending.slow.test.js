'use strict'

// What reaches a receiver when the host ends without close().

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { heldSteadyClock } = require('../support/clock.js')
const { host, readyHost } = require('../support/host.js')
const { until, usage } = require('../support/observer.js')
const { needsPreload } = require('../support/preload.js')
const { ONLY_TRACES, hang, receiver } = require('../support/receivers.js')
const { pluck } = require('../support/values.js')

test('an exit writes the log and the summary, and only then sends the rest', needsPreload, async (t) => {
  const main = (otlp) => {
    createObserver({ batchId: 'batch', export: { otlp } }).record('Ripley', 's', usage())
    process.exit(7)
  }
  const sound = await receiver(t)
  // On a held clock, the receiver's time never runs out, however slow the machine is.
  assert.equal((await host(main, { argument: sound.url, env: heldSteadyClock().env }).ended).code, 7)
  assert.equal(sound.spans().length, 3)

  const stuck = await receiver(t, hang)
  // On a held clock, the host waits for the receiver until the test has seen what is on the disk by then.
  const clock = heldSteadyClock()
  const { ended, summary, log } = host(main, { argument: stuck.url, env: { ...ONLY_TRACES, ...clock.env } })
  await until(() => stuck.requests.length > 0)
  const early = JSON.parse(fs.readFileSync(summary))
  // This is past the 3 seconds that a receiver gets, and within the 5 that an exit may take.
  clock.advance(4000)
  assert.deepEqual([early.totals.apiCalls, early.health.undeliveredOtlp], [1, 0])
  const { code, stderr } = await ended
  assert.deepEqual([code, (await summarize(log)).health.undeliveredOtlp], [7, 3])
  assert.match(stderr, /SQUAD_OBSERVE_EXPORT_FAILED/)
})

describe('the usage so far', needsPreload, () => {
  /** A host that has made one call, and whose held clock has then skipped five seconds. */
  const waiting = (t, server, env) => {
    const main = async (otlp) => {
      const observer = createObserver({ export: { otlp } })
      observer.record('Ripley', 's', usage())
      for (let second = 0; second < 5; second++) {
        await observer.flush()
        advance(1000)
      }
      say('ready')
      // The sender may begin its wait for more items only now, so the clock goes on at its usual pace.
      setInterval(() => advance(100), 100)
    }
    return readyHost(t, main, { argument: server.url, env: { ...heldSteadyClock().env, ...env } })
  }

  test('has been sent when Ctrl-C ends a host, unless the user has set a longer interval', async (t) => {
    const [patient, prompt] = [await receiver(t), await receiver(t)]
    const hosts = [await waiting(t, patient, { OTEL_METRIC_EXPORT_INTERVAL: '600000' })]
    await until(() => patient.spans().length)
    hosts.push(await waiting(t, prompt))
    await until(() => prompt.costs().length)
    await Promise.all(hosts.map(({ child, ended }) => child.kill('SIGINT') && ended))
    assert.deepEqual([pluck(prompt.costs(), 'value'), patient.points()], [[0.0028], []])
  })
})
