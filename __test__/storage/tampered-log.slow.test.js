'use strict'

// A log that another program removes, cuts or replaces.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { heldWallClock } = require('../support/clock.js')
const { assertFails, run, watch } = require('../support/command.js')
const { readyHost } = require('../support/host.js')
const { age, replaceFile } = require('../support/logs.js')
const { onUnix } = require('../support/needs.js')
const { observe, readEvents, readLog, scratch, until } = require('../support/observer.js')
const { needsPreload } = require('../support/preload.js')
const { gitRepository } = require('../support/project.js')
const { refused, spend, verdicts } = require('../support/spending.js')
const { pluck } = require('../support/values.js')

const linesIn = (log) => fs.readFileSync(log, 'utf8').split(/(?<=\n)/)

/** Resolves once the log reads as live, with this cost. */
const readsAs = (log, cost) =>
  until(async () => {
    const summary = await summarize(log).catch(() => undefined)
    return summary?.state === 'live' && summary.totals.estimatedCost === cost
  })

/** A live batch in which two agents and a sub-agent have spent $40. */
async function liveBatch(t, options) {
  const batch = observe(t, options)
  await spend(batch.observer, 20)
  await spend(batch.observer, 15, 'Dallas')
  await spend(batch.observer, 5, 'Dallas', { agentId: 'helper' })
  return batch
}

/** These lose lines for good, so only the totals can be put back. */
const CUTS = {
  emptied: (log) => fs.truncateSync(log),
  'left a line feed': (log) => fs.writeFileSync(log, '\n'),
  'cut within its header': (log) => fs.truncateSync(log, 40),
  'cut within a later line': (log) => fs.truncateSync(log, 3000),
  'cut down to its last lines': (log) => fs.writeFileSync(log, linesIn(log).slice(-7).join('')),
  'replaced by its last lines': (log) => replaceFile(log, linesIn(log).slice(-7).join('')),
  'emptied and then removed': (log) => (fs.truncateSync(log), fs.rmSync(log)),
}

/** These leave the writer's own open file whole, so every line can be put back. */
const SWAPS = {
  removed: (log) => fs.rmSync(log),
  'removed with its folder': (log) => fs.rmSync(path.dirname(log), { recursive: true }),
  'renamed, with an empty file in its place': (log) => (
    fs.renameSync(log, `${log}.1`),
    fs.writeFileSync(log, '')
  ),
  'replaced by its copy': (log) => replaceFile(log, fs.readFileSync(log)),
  'replaced by an older copy': (log) => replaceFile(log, linesIn(log).slice(0, 9).join('')),
  'robbed of its lock': (log) => fs.rmSync(`${log}.lock`),
  gzipped: (log) => execFileSync('gzip', [log]),
}

describe('a live log', { ...onUnix, concurrency: 4 }, () => {
  for (const [how, tamper] of Object.entries({ ...CUTS, ...SWAPS })) {
    for (const isIdle of [true, false]) {
      test(`that is ${how} is put right ${isIdle ? 'without a further event' : 'by the next event'}`, async (t) => {
        const { observer, dir, log, warnings } = await liveBatch(t)
        tamper(log)
        if (isIdle) await readsAs(log, 40)
        await spend(observer, 2)
        const [live, read] = [await observer.close(), await summarize(log)]

        assert.deepEqual(await verdicts(dir), refused('42 billed'))
        assert.deepEqual([read.totals, read.health], [live.totals, live.health])
        assert.deepEqual(read.agents.map((row) => row.estimatedCost).toSorted(), [15, 22, 5])
        assert.equal(readEvents(log).length + read.health.droppedEvents, 42)
        assert.deepEqual(
          [pluck(warnings, 'code'), read.health.droppedEvents > 0],
          how in CUTS ? [['log_truncated'], true] : [[], false],
        )
      })
    }
  }
})

test('the files of a rotation, joined again, count each call once', onUnix, async (t) => {
  const { observer, log } = await liveBatch(t)
  const parts = []
  for (let turn = 0; turn < 2; turn++) {
    parts.push(fs.readFileSync(log))
    fs.truncateSync(log)
    await spend(observer, 1)
  }
  await observer.close()
  const { stdout } = await run(['summary', '-', '--json'], { input: parts.join('') + fs.readFileSync(log) })
  assert.equal(JSON.parse(stdout).totals.estimatedCost, 42)
})

test('the totals that are put back include the earlier runs of the batch', onUnix, async (t) => {
  const { observer: first, dir, log } = await liveBatch(t)
  await first.close()
  const { observer } = observe(t, { dir })
  await spend(observer, 2)
  fs.truncateSync(log)
  await observer.close()
  assert.deepEqual(await verdicts(dir), refused('42 billed'))
})

test('text that somebody has edited out of a live log stays out', onUnix, async (t) => {
  const { observer, dir, log } = await liveBatch(t)
  replaceFile(log, fs.readFileSync(log, 'utf8').replaceAll('Dallas', 'Nobody'))
  await spend(observer, 2)
  await observer.close()
  assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /Dallas/)
  assert.deepEqual(await verdicts(dir, 50), { ...refused('42 billed'), gate: 0 })
})

test("a file that is no log is left alone when it takes a live log's place", onUnix, async (t) => {
  const { observer, log } = await liveBatch(t)
  replaceFile(log, 'my notes\n')
  const { batchId, logPath } = await observer.close()
  assert.deepEqual([batchId, readEvents(logPath).length], ['batch-2', 40])
  assert.equal(fs.readFileSync(log, 'utf8'), 'my notes\n')
})

test('a log that git stashes and pops is listed once', onUnix, async (t) => {
  const { cwd, git } = gitRepository()
  const writer = await idleHost(t, cwd)
  // The host is stopped, so that however slow git is, the log is not put back between the two commands.
  writer.child.kill('SIGSTOP')
  try {
    git('stash', '-qa')
    git('stash', 'pop', '-q')
  } finally {
    writer.child.kill('SIGCONT')
    writer.child.stdin.end()
  }
  await writer.ended
  assert.deepEqual(await verdicts(writer.dir), refused('42 billed'))
  assert.equal(readEvents(writer.log).length, 42)
})

test('a removed log is there again after Ctrl-C, and a watch stays with it', needsPreload, async (t) => {
  const writer = await idleHost(t, scratch())
  // A watch gives the writer a moment to put its log back. On a held clock, that moment lasts as long as it takes.
  const clock = heldWallClock()
  const watcher = watch(t, [writer.log, '--json'], { env: clock.env })
  await watcher.seen(({ state }) => state === 'live')
  fs.rmSync(writer.dir, { recursive: true })
  await readsAs(writer.log, 40)
  clock.release()
  writer.child.kill('SIGINT')
  await writer.ended
  assert.deepEqual(await verdicts(writer.dir), refused('40 billed'))
  assert.deepEqual([(await watcher.ended).code, watcher.latest().totals.estimatedCost], [0, 40])
})

/** A host that has spent $40. When its input ends, it spends $2 more and closes. */
function idleHost(t, cwd) {
  const main = async () => {
    const observer = createObserver({ batchId: 'batch' })
    await spend(observer, 40)
    say('idle')
    await require('node:events').once(process.stdin.resume(), 'end')
    await spend(observer, 2)
    await observer.close()
  }
  return readyHost(t, main, { cwd })
}

describe('a closed log', () => {
  const losses = {
    'its start': (lines) => lines.slice(-3),
    'half of a line': (lines) =>
      lines.map((line, index) => (index < 3 || index > 40 ? line : line.slice(60))),
  }
  for (const [what, cut] of Object.entries(losses)) {
    test(`that has lost ${what} gives a lower bound, which no gate or budget passes`, async (t) => {
      const { observer: first, dir, log } = await liveBatch(t)
      fs.rmSync((await first.close()).summaryPath)
      fs.writeFileSync(log, cut(linesIn(log)).join(''))
      assert.deepEqual(await verdicts(dir), refused('2 partial'))

      const { observer, warnings } = observe(t, { dir, budget: { perBatchUsd: 10, perAgentUsd: 10 } })
      await spend(observer, 1)
      const { totals, budgets } = await observer.close()
      assert.equal(budgets[0].level, 'unknown')
      assert.ok(warnings.some(({ code }) => code === 'budget_unmeasured'))
      assert.deepEqual(await verdicts(dir), refused('3 partial'))
      assert.deepEqual((await summarize(log)).totals, totals)
    })
  }

  for (const [what, kept] of [
    ['all of its lines', 0],
    ['lines that its summary counts', 38],
  ]) {
    test(`that has lost ${what} fails the gate, and reopens with the spend of its summary`, async (t) => {
      const { observer: first, dir, log } = await liveBatch(t)
      const { summaryPath } = await first.close()
      const left = linesIn(log).toSpliced(kept, kept ? 41 - kept : Infinity)
      fs.writeFileSync(log, left.join(''))
      // The log must be the newer of the two files, however coarse the file system's times are.
      const later = new Date(fs.statSync(summaryPath).mtimeMs + 50)
      fs.utimesSync(log, later, later)
      const { list, gate } = await verdicts(dir, 50)
      assert.deepEqual([list, gate], [[kept ? '37 partial' : '40 billed'], 3])

      const { observer, warnings } = observe(t, { dir, budget: { perBatchUsd: 41 } })
      await spend(observer, 2)
      const { totals, budgets, agents } = await observer.close()
      assert.deepEqual([budgets[0].level, warnings[0].code], ['exceeded', 'log_incomplete'])
      assert.deepEqual(pluck(agents, 'estimatedCost'), [22, 15, 5])
      assert.deepEqual(await verdicts(dir), refused('42 partial'))
      assert.deepEqual((await summarize(log)).totals, totals)
    })
  }

  test('is not held to the summary of an earlier batch of its name', async (t) => {
    const { observer, dir, log } = await liveBatch(t)
    const { summaryPath } = await observer.close()
    age(summaryPath, 1)
    fs.rmSync(log)
    const writer = observe(t, { dir })
    await spend(writer.observer, 2)
    // A copy has no lock, so it reads as a killed run's log does.
    const copy = scratch()
    fs.cpSync(dir, copy, { recursive: true, preserveTimestamps: true })
    assert.deepEqual(await verdicts(copy), refused('2 billed'))
  })

  test('that lacks its last record fails the gate, since its last calls may be missing too', async (t) => {
    const { observer, log } = await liveBatch(t)
    await observer.close()
    assert.equal((await run(['summary', log, '--max-cost', '50'])).code, 0)
    fs.writeFileSync(log, linesIn(log).slice(0, -1).join(''))
    assert.equal(readLog(log).at(-1).type, 'assistant.usage')
    await assertFails(['summary', log, '--max-cost', '50'], 3, /in doubt \(the run never closed its log\)/)
  })
})
