'use strict'

// While a host's folder holds the file `stall`, its writes to the log and its reads of the feature list don't return.
// The engine gives a disk two seconds to answer, so these tests wait side by side.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { host, said } = require('../support/host.js')
const { readEvents, readLog, until, usage } = require('../support/observer.js')
const { needsPreload, preloading } = require('../support/preload.js')

describe('on a disk that stops answering', { ...needsPreload, concurrency: true }, () => {
  test('the counting goes on, lines are shed, and the log has the totals when it moves again', async () => {
    const main = async () => {
      const observer = createObserver({ batchId: 'batch', capture: 'full' })
      observer.on('warning', ({ code }) => say(code))
      await observer.flush()
      fs.writeFileSync('stall', '')
      const padding = 'x '.repeat(10_000)
      for (let count = 0; count < 2000; count++) observer.record('Ripley', 's', usage({ padding }))
      await observer.flush()
      say(observer.snapshot())
      fs.rmSync('stall')
      await until(async () => {
        await observer.flush()
        return fs.readFileSync('.squad/logs/batch.jsonl').includes('observe.gap')
      })
      say(await observer.close())
    }
    const run = host(main, { env: preloading('stall') })
    const { code, said: values } = await run.ended
    const [warning, stalled, summary] = values
    assert.deepEqual([code, warning, stalled.totals.apiCalls], [0, 'log_stalled', 2000])
    assert.ok(stalled.health.droppedEvents > 1000)
    // Had the engine taken its wait for the disk for a sleep of the machine, that time would be missing.
    const times = readLog(run.log).map(({ ts }) => ts)
    assert.equal(summary.elapsedMs, times.at(-1) - times[0])
    assert.equal(readEvents(run.log).length + summary.health.droppedEvents, 2000)
    const replayed = await summarize(run.log)
    assert.deepEqual([replayed.totals, replayed.health], [summary.totals, summary.health])
  })

  test('a feature list that cannot be read stops no counting, and is caught up with', async () => {
    const main = async () => {
      const observer = createObserver({ build: { featureList: 'list.json' } }).on('warning', () => {})
      await observer.flush()
      fs.writeFileSync('stall', '')
      fs.writeFileSync('list.json', '[{ "description": "Log in" }]')
      observer.record('Ripley', 's', usage())
      await observer.flush()
      say([observer.snapshot().totals.apiCalls, observer.snapshot().build.progress.total])
      fs.rmSync('stall')
      await until(() => observer.snapshot().build.progress.total === 1)
      await observer.close()
    }
    assert.deepEqual(await said(main, { env: preloading('stall') }), [[1, 0]])
  })

  for (const ending of ['close', 'exit']) {
    test(`the host can still ${ending}`, async () => {
      const main = async (how) => {
        const observer = createObserver().on('warning', () => {})
        await observer.flush()
        fs.writeFileSync('stall', '')
        observer.record('Ripley', 's', usage())
        if (how === 'exit') process.exit(0)
        const { totals, health, summaryPath } = await observer.close()
        say([totals.apiCalls, health.droppedEvents, summaryPath])
      }
      const results = await said(main, { env: preloading('stall'), argument: ending })
      assert.deepEqual(results, ending === 'close' ? [[1, 1, null]] : [])
    })
  }
})
