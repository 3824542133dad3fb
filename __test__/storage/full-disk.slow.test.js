'use strict'

// A log that can't grow: on a small file system that is really full, and under a limit on the size of files.

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { watch } = require('../support/command.js')
const { host } = require('../support/host.js')
const { needs } = require('../support/needs.js')
const { observe, readEvents, readLog, scratch, until, usage } = require('../support/observer.js')
const { limitFileSize } = require('../support/obstacles.js')
const { refused, spend, verdicts } = require('../support/spending.js')
const { pluck } = require('../support/values.js')

/** The mount is private to the host's own namespace, and goes with it. So the logs are copied out at the end. */
const MOUNT = 'mkdir disk && mount -t tmpfs -o size=2m tmpfs disk'
const ON_SMALL_DISK = ['unshare', '-rm', 'sh', '-c', `${MOUNT} && { "$@"; cp -a disk/logs logs; }`, 'sh']

const canMount = spawnSync('unshare', ['-rm', 'sh', '-c', MOUNT], { cwd: scratch() }).status === 0
const needsPrlimit = needs('prlimit')

/** A host that spends $3, makes its log unable to grow, spends `more`, and ends as told. */
async function main({ obstacle, more, ending, reopens, isShort }) {
  const dir = obstacle === 'disk' ? 'disk/logs' : 'logs'
  const open = () => createObserver({ dir, batchId: 'batch' }).on('warning', ({ code }) => say(code))

  let observer = open()
  await spend(observer, 3)
  if (!isShort) observer.record('Ripley', 'Ripley-session', { type: 'note', data: Array(500).fill(0) })
  await observer.flush()
  if (reopens) await observer.close()
  if (obstacle === 'disk') {
    require('node:assert').throws(() => fs.writeFileSync('disk/filler', Buffer.alloc(3e6)), {
      code: 'ENOSPC',
    })
  } else {
    limitFileSize(fs.statSync(`${dir}/batch.jsonl`).size)
  }
  if (reopens) observer = open()
  for (let count = 0; count < more; count++) await spend(observer, 1, count % 2 ? 'Dallas' : 'Ripley')

  if (ending === 'exit') process.exit()
  if (ending === 'recover') {
    if (obstacle === 'disk') fs.rmSync('disk/filler')
    else limitFileSize('unlimited')
    await until(() => /"observe\.gap".*\n$/.test(fs.readFileSync(`${dir}/batch.jsonl`, 'utf8')))
    await observer.flush()
  }
  if (ending !== 'close') process.kill(process.pid, 'SIGKILL')
  say(await observer.close())
}

/** Runs that host, and checks that each line of its log is JSON. */
async function outcome(options) {
  const prefix = options.obstacle === 'disk' ? ON_SMALL_DISK : []
  const { cwd, ended } = host(main, { argument: { more: 47, ...options }, prefix })
  const { said } = await ended
  const dir = path.join(cwd, 'logs')
  const log = path.join(dir, 'batch.jsonl')
  return { said, dir, log, types: readLog(log).map(({ type }) => type) }
}

for (const [name, obstacle, skip] of [
  ['on a full disk', 'disk', !canMount && 'no tmpfs can be mounted here'],
  ['at a limit on file size', 'limit', needsPrlimit.skip],
]) {
  describe(name, { skip }, () => {
    for (const ending of ['close', 'exit']) {
      for (const reopens of [false, true]) {
        test(`a ${reopens ? 'reopened' : 'new'} batch has its totals in the log after ${ending}`, async () => {
          const { dir, log, types } = await outcome({ obstacle, ending, reopens, more: 47 })
          assert.deepEqual(await verdicts(dir), refused('50 billed'))
          const { state, health } = await summarize(log)
          assert.deepEqual([state, types.at(-1)], ['finished', 'observe.end'])
          assert.equal(readEvents(log).length + health.droppedEvents, 51)
        })
      }
    }

    test('the host is warned once, and the log gives what close() gave', async () => {
      const { said, log } = await outcome({ obstacle, ending: 'close' })
      const [{ totals, health }, read] = [said.pop(), await summarize(log)]
      assert.deepEqual(said, ['log_unwritable'])
      assert.deepEqual([read.totals, read.health], [totals, health])
    })

    test('after a kill the cost is a lower bound, and stays one when the batch is reopened', async (t) => {
      const { dir, log } = await outcome({ obstacle, ending: 'kill', more: 500 })
      const { summary, list, gate } = await verdicts(dir, 1000)
      assert.match(summary, /^\d+ partial$/)
      assert.deepEqual([list, gate], [[summary], 3])

      const { observer } = observe(t, { dir, budget: { perBatchUsd: 1000 } })
      const { totals, budgets } = await observer.close()
      assert.deepEqual([totals.costSource, budgets[0].level], ['partial', 'unknown'])
      assert.deepEqual((await summarize(log)).totals, totals)
    })

    for (const reopens of [false, true]) {
      test(`a ${reopens ? 'reopened' : 'new'} batch's totals are written once there is room, without a further event`, async () => {
        const { dir, log } = await outcome({ obstacle, ending: 'recover', reopens })
        assert.deepEqual(await verdicts(dir), refused('50 billed'))
        assert.ok(readEvents(log).length >= 4, 'the lines from before are all there')
      })
    }
  })
}

test('under a limit that is too small for the totals, the cost is a lower bound', needsPrlimit, async () => {
  const { dir } = await outcome({ obstacle: 'limit', ending: 'close', isShort: true })
  assert.deepEqual(await verdicts(dir), refused('2 partial'))
})

// The writer holds some room on the disk in reserve, which it gives up when the disk is full.
describe('the reserve', { skip: !canMount && 'no tmpfs can be mounted here' }, () => {
  test('takes the usage call by call, so that a kill loses none of it', async () => {
    const { dir } = await outcome({ obstacle: 'disk', ending: 'kill' })
    assert.deepEqual(await verdicts(dir), refused('50 partial'))
  })

  test('has room for the end and the summary, however long the disk was full', async () => {
    const { said, dir, types } = await outcome({ obstacle: 'disk', ending: 'close', more: 997 })
    assert.deepEqual(await verdicts(dir), refused('1000 billed'))
    assert.ok(said.at(-1).summaryPath)
    assert.deepEqual(types.slice(0, 4), ['observe.start', ...Array(3).fill('assistant.usage')])
  })
})

test('the reserve is no file in the folder', async (t) => {
  const { observer, dir } = observe(t)
  await spend(observer, 1)
  assert.deepEqual(fs.readdirSync(dir).toSorted(), ['.gitignore', 'batch.jsonl', 'batch.jsonl.lock'])
})

test('a watch follows a log through a spell in which it cannot grow', needsPrlimit, async (t) => {
  const writer = host(async () => {
    const observer = createObserver({ batchId: 'batch' }).on('warning', () => {})
    for await (const line of require('node:readline').createInterface(process.stdin)) {
      await spend(observer, Number(line))
      say(line)
    }
  })
  t.after(() => writer.child.kill())
  const pay = (dollars) => {
    writer.child.stdin.write(`${dollars}\n`)
    return until(() => writer.said().includes(String(dollars)))
  }
  await pay(3)
  const watcher = watch(t, [writer.log, '--json'])
  await watcher.seen(({ totals }) => totals.estimatedCost === 3)
  limitFileSize(fs.statSync(writer.log).size, writer.child.pid)
  await pay(47)
  limitFileSize('unlimited', writer.child.pid)
  const { totals, health } = await watcher.seen((snapshot) => snapshot.totals.estimatedCost === 50)
  assert.deepEqual([totals.costSource, health.skippedLines], ['billed', 0])
})

test('on a full disk totals stay exact, and a gap record carries what was lost', needsPrlimit, async () => {
  const run = host(async () => {
    const observer = createObserver({ batchId: 'batch' })
    observer.on('warning', ({ code }) => say(code))
    const record = async (count, envelope) => {
      while (count--) observer.record('Ripley', 's', usage({}, envelope))
      await observer.flush()
    }
    await record(10)
    limitFileSize(fs.statSync('.squad/logs/batch.jsonl').size + 100)
    await record(150)
    await record(150, { agentId: 'helper' })
    say([
      observer.snapshot().health.droppedEvents,
      fs.readFileSync('.squad/logs/batch.jsonl', 'utf8').endsWith('}\n'),
    ])
    limitFileSize('unlimited')
    await record(5)
    say(await observer.close())
  })
  const { code, said } = await run.ended
  const [warning, whileFull, summary] = said
  assert.deepEqual([code, warning, whileFull], [0, 'log_unwritable', [300, true]])
  assert.deepEqual(
    [summary.totals.apiCalls, summary.totals.estimatedCost, summary.health.droppedEvents],
    [315, 0.882, 300],
  )

  assert.equal(readEvents(run.log).length, 15)
  const gaps = readLog(run.log).filter(({ type }) => type === 'observe.gap')
  assert.deepEqual([gaps.length, gaps[0].data.events], [1, 300])
  const replayed = await summarize(run.log)
  assert.deepEqual([replayed.totals, replayed.health], [summary.totals, summary.health])
  assert.deepEqual(pluck(replayed.agents, 'apiCalls'), [165, 150])
})
