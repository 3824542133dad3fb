'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { replay, summarize } = require('squad-observe')
const { run, start } = require('../support/command.js')
const { said } = require('../support/host.js')
const { DAY_MS, logFile } = require('../support/logs.js')
const { event, observe, readLog, until } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { pluck, typeErrorNaming } = require('../support/values.js')

async function play(log, options) {
  const played = { records: [], snapshots: [] }
  const onSnapshot = (snapshot) => played.snapshots.push(snapshot)
  for await (const record of replay(log, { onSnapshot, ...options })) played.records.push(record)
  return played
}

/** A log of one agent's prompts, at these times. An object stands for a record that differs. */
function logAt(...times) {
  const prompt = { agent: 'Ash', session: 's', type: 'user.message', data: { content: 'go' } }
  const records = times.map((ts) => ({ ...prompt, ...(typeof ts === 'object' ? ts : { ts }) }))
  return logFile(records.map((record) => `${JSON.stringify(record)}\n`).join(''))
}

describe('replay()', () => {
  test('yields the log as it stands, and ends on the snapshot that the live run ended on', async (t) => {
    const { observer, log, diagnostics } = observe(t, { slowAfterMs: 200 })
    recordings.feed('subagents', observer)
    observer.record('Ash', 'slow', event('user.message', { content: 'go' }))
    observer.record('Ash', 'slow', event('tool.execution_start', { toolName: 'bash', toolCallId: '1' }))
    await until(() => diagnostics.some(({ agentName }) => agentName === 'Ash'))
    await observer.close()

    for (const speed of [1, Infinity]) {
      const { records, snapshots } = await play(log, { speed })
      assert.deepEqual(records, readLog(log))
      assert.deepEqual(snapshots.at(-1), observer.snapshot())
    }
  })

  test('keeps the order of records whose times are out of order', async () => {
    const { records } = await play(logAt(1000, 1020, 1010, 5, 1020), { speed: 100 })
    assert.deepEqual(pluck(records, 'ts'), [1000, 1020, 1010, 5, 1020])
  })

  test('shortens long pauses and passes over a sleep, without changing the figures', async () => {
    const log = logAt(0, DAY_MS)
    for (const maxGap of [5, '5ms']) {
      assert.equal((await play(log, { maxGap })).snapshots.at(-1).elapsedMs, DAY_MS)
    }
    const slept = logAt(0, { ts: DAY_MS, agent: '', type: 'observe.clock', data: { ms: DAY_MS } }, DAY_MS + 5)
    assert.equal((await play(slept)).snapshots.at(-1).elapsedMs, 5)
  })

  test('gives one agent, with its sub-agents', async () => {
    const log = recordings.write('stalls')
    const { records, snapshots } = await play(log, { agent: 'Dallas', speed: Infinity })
    assert.deepEqual(
      records,
      readLog(log).filter(({ agent }) => agent === 'Dallas'),
    )
    const figures = ({ agents }) => agents.map(({ agentName, inputTokens }) => [agentName, inputTokens])
    assert.deepEqual(
      figures(snapshots.at(-1)),
      figures(await summarize(log)).filter(([name]) => /Dallas|digger/.test(name)),
    )
    await assert.rejects(play(log, { agent: 'Kane' }), /no agent named "Kane"; it has Dallas, Hockney/)
  })

  test('ends at once on abort, with the reason', async () => {
    const stop = new AbortController()
    const records = replay(logAt(0, DAY_MS), { signal: stop.signal })
    await records.next()
    const waiting = records.next()
    stop.abort('enough')
    await assert.rejects(waiting, (reason) => reason === 'enough')
  })

  test('lets the process end when the loop is left', async () => {
    const main = async (log) => {
      for await (const { ts } of replay(log)) return say(ts)
    }
    assert.deepEqual(await said(main, { argument: logAt(7, DAY_MS) }), [7])
  })

  test('names a bad option', async () => {
    const bad = [
      { speed: 0 },
      { speed: NaN },
      { speed: '2' },
      { maxGap: -1 },
      { maxGap: '2' },
      { agent: 1 },
      { signal: {} },
      { onSnapshot: 1 },
      { sped: 1 },
    ]
    for (const options of bad) {
      await assert.rejects(play(logAt(0), options), typeErrorNaming(options))
    }
    await assert.rejects(play('missing.jsonl'), /^Error: squad-observe: .*no such file/)
  })
})

describe('the replay command', () => {
  test('prints the exact original sequence with --json, from a file or a pipe', async () => {
    const log = recordings.write('team')
    const input = fs.readFileSync(log, 'utf8')
    for (const name of [log, '-']) {
      assert.equal((await run(['replay', name, '--json', '--speed', 'max'], { input })).stdout, input)
    }
  })

  test('without a terminal tells the same story at any speed', async () => {
    const log = recordings.write('stalls')
    const [fast, slow] = await Promise.all(
      ['max', '100'].map((speed) => run(['replay', log, '--speed', speed])),
    )
    assert.equal(fast.stdout, slow.stdout)
    assert.match(fast.stdout, /Ripley 🔁 retrying[^]*! Ripley is backing off[^]*Ripley ✅[^]*Batch total/)
  })

  test('ends quietly when its reader goes away', async () => {
    const { child, ended } = start(['replay', recordings.write('long-run'), '--json'])
    child.stdout.once('data', () => child.stdout.destroy())
    const { code, stderr } = await ended
    assert.deepEqual([code, stderr], [0, ''])
  })
})
