'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { host, readyHost, said } = require('../support/host.js')
const { onLinux, onUnix } = require('../support/needs.js')
const {
  closeAndReread,
  event,
  observe,
  readEvents,
  until,
  untilLogged,
  usage,
} = require('../support/observer.js')
const { pluck } = require('../support/values.js')

function assertWhole({ log, summary }, calls) {
  assert.equal(readEvents(log).length, calls)
  const { state, totals } = JSON.parse(fs.readFileSync(summary, 'utf8'))
  assert.deepEqual([state, totals.apiCalls], ['finished', calls])
}

describe('a host that never calls close()', () => {
  const endings = {
    'runs out of work': { code: 0 },
    'sets an exit code': { code: 7 },
    'calls process.exit': { code: 5 },
    'exits while close() is pending': { code: 4 },
    throws: { code: 1, stderr: /host bug/ },
    'leaves a rejection unhandled': { code: 1, stderr: /host bug/ },
  }
  for (const [ending, { code, stderr = /^$/ }] of Object.entries(endings)) {
    test(`and ${ending} ends as it would have, with every event and the summary written`, async () => {
      const main = (how) => {
        const observer = createObserver({ batchId: 'batch' })
        for (let count = 0; count < 1234; count++) observer.record('Ripley', 's', usage())
        if (how.includes('code')) process.exitCode = 7
        if (how.includes('process.exit')) process.exit(5)
        if (how.includes('pending')) process.exit(observer.close() && 4)
        if (how === 'throws') throw new Error('host bug')
        if (how.includes('rejection')) Promise.reject(new Error('host bug'))
      }
      const run = host(main, { argument: ending })
      const result = await run.ended
      assert.equal(result.code, code)
      assert.match(result.stderr, stderr)
      assertWhole(run, 1234)
    })
  }

  test('has what its own exit listener records in the log', async () => {
    const run = host(() => {
      const observer = createObserver({ batchId: 'batch' })
      process.on('exit', () => observer.record('Ripley', 's', usage()))
      observer.record('Ripley', 's', usage())
      setImmediate(() => process.exit(0))
    })
    assert.equal((await run.ended).code, 0)
    assertWhole(run, 2)
  })
})

describe('a worker', () => {
  for (const ending of [
    'is terminated',
    'is terminated in a busy loop',
    'runs out of work',
    'outlives its process',
  ]) {
    test(`that ${ending} has every event and the summary written`, async () => {
      const main = (how) => {
        const { Worker, isMainThread, parentPort } = require('node:worker_threads')
        if (isMainThread) {
          const worker = new Worker(__filename)
          if (how.includes('terminated')) worker.once('message', () => worker.terminate())
          if (how.includes('outlives')) worker.once('message', () => process.exit(0))
          return
        }
        const observer = createObserver({ batchId: 'batch' })
        for (let count = 0; count < 500; count++) observer.record('Ripley', 's', usage())
        parentPort.postMessage('recorded')
        if (how.includes('busy')) for (;;) Math.random()
        if (!how.includes('runs out')) setInterval(() => {}, 1000)
      }
      const run = host(main, { argument: ending })
      assert.deepEqual(await run.ended, { code: 0, signal: null, stderr: '', said: [] })
      assertWhole(run, 500)
    })
  }
})

for (const signal of ['SIGINT', 'SIGTERM', 'SIGKILL']) {
  test(`${signal} kills a blocked host as ever, and what it recorded is in the log`, onUnix, async () => {
    const run = host(() => {
      const observer = createObserver({ batchId: 'batch' })
      observer.record('Ripley', 's', event('user.message', { content: 'Fix it' }))
      for (let count = 0; count < 7; count++) observer.record('Ripley', 's', usage())
      observer.record('Ripley', 's', event('tool.execution_start', { toolCallId: 't', toolName: 'bash' }))
      block(120_000)
    })
    await untilLogged(run.log, 'bash')
    assert.equal((await summarize(run.log)).state, 'live')
    run.child.kill(signal)
    assert.equal((await run.ended).signal, signal)

    const { state, totals, agents, failure } = await summarize(run.log)
    assert.deepEqual([state, totals.apiCalls, agents[0].status], ['crashed', 7, 'interrupted'])
    assert.deepEqual([failure.prompt, failure.pending], ['Fix it', ['bash']])
  })
}

test('a batch reopened after a crash is mended, and carries on its totals', onUnix, async (t) => {
  const run = host(async () => {
    const observer = createObserver({ batchId: 'batch' })
    observer.record('Ripley', 's', usage({}, { id: 'first' }))
    await observer.flush()
    process.kill(process.pid, 'SIGKILL')
  })
  await run.ended
  fs.appendFileSync(run.log, '{"ts":1,"agent":"Ripley","session":"s","type":"assistant.us')

  const { observer, warnings } = observe(t, { dir: run.dir })
  observer.record('Ripley', 's', usage({}, { id: 'first' }))
  observer.record('Ripley', 's', usage())
  const summary = await closeAndReread(observer)
  assert.deepEqual([summary.totals.apiCalls, summary.totals.estimatedCost, warnings], [2, 0.0056, []])
  assert.equal(readEvents(run.log).length, 3)
})

test('a second process that asks for a live batch is warned, and gets a log of its own', async (t) => {
  const run = await readyHost(t, async () => {
    const observer = createObserver({ batchId: 'batch' })
    observer.record('Ripley', 's', usage())
    await observer.flush()
    say('open')
    process.stdin.resume()
  })
  const { observer, warnings } = observe(t, { dir: run.dir })
  observer.record('Dallas', 's', usage())
  const { batchId, logPath } = await observer.close()
  run.child.stdin.end()
  await run.ended

  assert.deepEqual([batchId, pluck(warnings, 'code')], ['batch-2', ['batch_unavailable']])
  assert.deepEqual(
    [run.log, logPath].map((log) => readEvents(log).map(({ agent }) => agent)),
    [['Ripley'], ['Dallas']],
  )
})

test('many observers, in workers too, leave no thread, descriptor or listener behind', onLinux, async () => {
  const [calls, leaked] = await said(async () => {
    const { Worker, isMainThread } = require('node:worker_threads')
    if (!isMainThread) return createObserver().record('Worker', 's', usage())
    const held = () => ['task', 'fd'].map((kind) => fs.readdirSync(`/proc/self/${kind}`).length)
    async function round() {
      const observers = Array.from({ length: 20 }, () => createObserver())
      observers.forEach((observer, index) => {
        for (let count = 0; count <= index; count++) observer.record('Ripley', 's', usage())
      })
      const workers = [1, 2].map(() => new Promise((resolve) => new Worker(__filename).on('exit', resolve)))
      await Promise.all([...workers, observers[0].startBatch()])
      return Promise.all(observers.map((observer) => observer.close()))
    }
    const ours = () =>
      fs.readdirSync('/proc/self/task').filter((task) => {
        try {
          return fs.readFileSync(`/proc/self/task/${task}/comm`, 'utf8').startsWith('observe-')
        } catch {
          return true
        }
      })
    await round()
    await until(() => ours().length === 0)
    const before = held()
    say((await round()).map(({ totals }) => totals.apiCalls))
    await until(() => ours().length === 0)
    say([...held().map((count, index) => count - before[index]), process.listenerCount('exit')])
  })
  assert.deepEqual(calls, [0, ...Array.from({ length: 19 }, (_, index) => index + 2)])
  assert.deepEqual(leaked, [0, 0, 0])
})

test('a closed observer can be collected', async () => {
  const main = async () => {
    let isCollected = false
    const registry = new FinalizationRegistry(() => (isCollected = true))
    await ((observer) => (registry.register(observer), observer.close()))(createObserver())
    say(await until(() => (globalThis.gc(), isCollected)))
  }
  assert.deepEqual(await said(main, { env: { NODE_OPTIONS: '--expose-gc' } }), [true])
})
