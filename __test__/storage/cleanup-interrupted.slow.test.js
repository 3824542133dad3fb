'use strict'

// A cleanup that is killed or aborted, or that meets another one.

const assert = require('node:assert/strict')
const { randomBytes } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { cleanup } = require('squad-observe')
const { runJson, start } = require('../support/command.js')
const { age, filesIn, logFile, replaceFile } = require('../support/logs.js')
const { observe, scratch, until } = require('../support/observer.js')
const { needsPreload, preloading } = require('../support/preload.js')

/** Reopening a batch is what unpacks its archive. */
async function assertUnpacksTo(t, dir, batchId, bytes) {
  const { observer, log } = observe(t, { dir, batchId, retention: false })
  await observer.close()
  assert.ok(fs.readFileSync(log).subarray(0, bytes.length).equals(bytes))
}

/** The old logs `b0`, `b1` and so on, oldest first. Each holds 24 KB of random text for each of its `lines`. */
function oldLogs(count, lines) {
  const dir = scratch()
  const logs = Array.from({ length: count }, (_, index) => {
    const noise = () => ['noise', { text: randomBytes(12_000).toString('hex') }]
    const events = Array.from({ length: lines }, noise)
    const log = logFile(events, path.join(dir, `b${index}.jsonl`))
    age(log, 9 - index)
    return { id: `b${index}`, bytes: fs.readFileSync(log) }
  })
  return { dir, logs }
}

describe('the cleanup command', () => {
  test('two at once archive each log once', async (t) => {
    // The logs are large enough for the two runs to overlap.
    const { dir, logs } = oldLogs(3, 200)
    const reports = await Promise.all([1, 2].map(() => runJson(['cleanup', '--dir', dir])))
    const archived = reports.flatMap(({ actions }) => actions).filter(({ action }) => action === 'archive')
    assert.deepEqual(archived.map(({ batchId }) => batchId).toSorted(), ['b0', 'b1', 'b2'])
    for (const { id, bytes } of logs) await assertUnpacksTo(t, dir, id, bytes)
  })

  for (const signal of ['SIGKILL', 'SIGINT']) {
    test(`after ${signal} in mid-archive, the next run finishes it whole`, needsPreload, async (t) => {
      const [{ dir, logs }, cwd] = [oldLogs(3, 40), scratch()]
      const stallArchiveOf = (id) => replaceFile(path.join(cwd, 'stall-file'), `${id}.jsonl.zst.`)
      stallArchiveOf('b0')
      const { child, ended } = start(['cleanup', '--dir', dir], { cwd, env: preloading('stall') })
      t.after(() => child.kill('SIGKILL'))
      await until(() => filesIn(dir).some((name) => name.includes('b0.jsonl.zst.')))
      child.kill(signal)
      // The command may now go on and tidy up, but however late it hears the signal, it can't finish the last log.
      stallArchiveOf('b2')
      assert.deepEqual([(await ended).signal, filesIn(dir).includes('b2.jsonl')], [signal, true])

      await runJson(['cleanup', '--dir', dir])
      assert.deepEqual(
        filesIn(dir),
        logs.flatMap(({ id }) => [`${id}-summary.json`, `${id}.jsonl.zst`]),
      )
      for (const { id, bytes } of logs) await assertUnpacksTo(t, dir, id, bytes)
    })
  }
})

describe('cleanup(options)', () => {
  test("an abort rejects with the signal's reason, and the next run finishes the job", async () => {
    const { dir } = oldLogs(2, 40)
    const controller = new AbortController()
    const running = cleanup({ dir, signal: controller.signal })
    controller.abort('enough')
    await assert.rejects(running, (reason) => reason === 'enough')
    assert.deepEqual((await cleanup({ dir })).errors, [])
    assert.equal(filesIn(dir).filter((name) => name.endsWith('.zst')).length, 2)
  })
})
