'use strict'

// The Copilot CLI's session-store.db, written here by the real sqlite3.

const assert = require('node:assert/strict')
const { execFileSync, spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, runJson, watch } = require('../support/command.js')
const { DAY_MS } = require('../support/logs.js')
const { needs } = require('../support/needs.js')
const { costs, scratch } = require('../support/observer.js')
const { RuntimeLog } = require('../support/runtime-log.js')
const { pluck } = require('../support/values.js')

const needsSqlite = needs('sqlite3', '-version')

const SCHEMA = `PRAGMA journal_mode = WAL;
  CREATE TABLE assistant_usage_events (id INTEGER PRIMARY KEY, session_id, agent_id, parent_tool_call_id, model,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, total_nano_aiu,
    duration_ms, initiator, created_at);`

/** The row of a call that is made at the log's present time, with the tokens that its usage records have. */
const row = (log, credits, agent) =>
  `INSERT INTO assistant_usage_events VALUES (NULL, '${log.id}', ${agent ? `'${agent}'` : 'NULL'}, NULL, 'gpt-4.1',
    1000, 100, 0, 0, NULL, ${credits * 1e9}, 0, 'user', '${new Date(log.at).toISOString()}');`

/** A home with this log, and a database that is closed after these statements. */
function closedHome(log, statements) {
  const home = scratch()
  const database = path.join(home, 'session-store.db')
  execFileSync('sqlite3', [database], { input: SCHEMA + statements.join('') })
  return { home, database, file: log.write({ home }), env: { COPILOT_HOME: home } }
}

/** A process that keeps the database open, as the CLI does. `send` resolves once the statements have run. */
function writer(t, home) {
  const child = spawn('sqlite3', [path.join(home, 'session-store.db')])
  t.after(() => child.kill())
  const send = async (statements) => {
    child.stdin.write(`.output /dev/null\n${statements}\n.output\nSELECT 1;\n`)
    await once(child.stdout, 'data')
  }
  return { child, send }
}

/** Each file of a folder with its time and content. */
const contents = (folder) =>
  fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name)
    return entry.isFile() ? [[entry.name, fs.statSync(file).mtimeMs, fs.readFileSync(file)]] : []
  })

/** A call of 1 credit, two that a rewind has erased, and one of 2 credits. */
function rewound(at) {
  const log = new RuntimeLog({ at }).prompt().turn({ credits: 1 })
  const rows = [row(log, 1), row(log.wait(60_000), 4), row(log, 8, 'erased-member')]
  log.wait(2 * DAY_MS)
  rows.push(row(log.prompt().turn({ credits: 2 }), 2))
  return { rows, log: log.shutdownAfter(2, 3) }
}

describe('after a rewind', needsSqlite, () => {
  test('the erased calls count, in every command and in a copy', async () => {
    const { log, rows } = rewound()
    const { home, file, env } = closedHome(log, rows)
    const summary = await summarize(file)
    assert.deepEqual(costs(summary), { squad: 0.07, unattributed: 0.08 })
    assert.deepEqual(
      [summary.totals.costSource, summary.sessions[0].validation.status],
      ['billed', 'incomplete'],
    )
    assert.deepEqual(pluck(summary.costliestPrompts, 'cost'), [0.02, 0.01])
    assert.equal((await runJson(['list', '--copilot', '--all'], { env })).total.estimatedCost, 0.15)
    assert.equal((await run(['summary', file, '--max-cost', '0.1'])).code, 3)
    await run(['export', file, '-o', path.join(home, 'copy.jsonl')])
    assert.deepEqual((await summarize(path.join(home, 'copy.jsonl'))).totals, summary.totals)
    const { stdout } = await run(['replay', file, '--json', '--speed', 'max'])
    assert.equal(stdout.trimEnd().split('\n').length, log.lines.length)
  })

  test('a row that counts its input otherwise than the log is not taken for an erased call', async () => {
    const log = new RuntimeLog().prompt().turn({ credits: 1 })
    const { file } = closedHome(log, [row(log, 1).replace('1000, 100', '400, 100')])
    assert.equal((await summarize(file)).totals.estimatedCost, 0.01)
  })

  test('they count on the day on which they were made', async () => {
    const { log, rows } = rewound(Date.now() - 2.5 * DAY_MS)
    const { total } = await runJson(['list', '--copilot', '--all', '--since', '1d'], closedHome(log, rows))
    assert.equal(total.estimatedCost, 0.02)
  })

  test('reading adds and changes no file, whether the database is closed, open, locked or was killed', async (t) => {
    const { log, rows } = rewound()
    const { home, file } = closedHome(log, rows.slice(0, 2))
    const assertReads = async (cost) => {
      const before = contents(home)
      assert.equal((await summarize(file)).totals.estimatedCost, cost)
      assert.deepEqual(contents(home), before)
    }
    await assertReads(0.07)
    const { child, send } = writer(t, home)
    await send(rows[2])
    await assertReads(0.15)
    await send(`PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ${row(log, 100)}`)
    await assertReads(0.15)
    child.kill('SIGKILL')
    await once(child, 'exit')
    await assertReads(0.15)
    fs.rmSync(path.join(home, 'session-store.db-shm'), { force: true })
    await assertReads(0.15)
  })

  for (const [what, spoil, cause] of [
    ['missing', fs.rmSync, /is missing/],
    ['damaged', (file) => fs.writeFileSync(file, 'x'.repeat(5000)), /not a database/],
    [
      'of another layout',
      (file) => execFileSync('sqlite3', [file, 'ALTER TABLE assistant_usage_events DROP model']),
      /no such column/,
    ],
  ]) {
    test(`a database that is ${what} costs only what it would have added, with one note`, async () => {
      const { log, rows } = rewound()
      log.lines[0] = log.lines[0].replace('"sessionId"', '"copilotVersion":"1.0.102","sessionId"')
      const { home, database, file, env } = closedHome(log, rows)
      fs.writeFileSync(path.join(path.dirname(file), 'workspace.yaml'), '')
      new RuntimeLog().prompt().turn({ credits: 1 }).write({ home })
      spoil(database)
      const { code, stdout, stderr } = await run(['list', '--copilot', '--all', '--json'], { env })
      assert.deepEqual(
        [code, JSON.parse(stdout).total.estimatedCost, stderr.match(/\n/g).length],
        [0, 0.04, 1],
      )
      assert.match(stderr, cause)
      assert.deepEqual(pluck((await summarize(file)).warnings, 'code'), ['session_store_unread'])
    })
  }
})

describe('a log with only totals', needsSqlite, () => {
  function team() {
    const log = new RuntimeLog().prompt()
    const rows = [row(log, 1)]
    log.delegate('ripley')
    rows.push(row(log, 4, 'ripley'), row(log, 2))
    return { rows, log: log.turn().shutdownAfter(3, 7) }
  }

  test('gets its cost by member, which its totals then check', async () => {
    const { log, rows } = team()
    const summary = await summarize(closedHome(log, rows).file)
    assert.deepEqual(costs(summary), { squad: 0.03, ripley: 0.04 })
    assert.deepEqual([summary.totals.apiCalls, summary.sessions[0].validation.status], [3, 'match'])
  })

  test('has the same total when the database has only some of its calls', async () => {
    const { log, rows } = team()
    const { totals } = await summarize(closedHome(log, rows.slice(1)).file)
    assert.deepEqual(
      [totals.apiCalls, totals.inputTokens, totals.estimatedCost, totals.costSource],
      [3, 3000, 0.07, 'billed'],
    )
  })

  test('keeps a leg from before the database had its calls', async () => {
    const log = new RuntimeLog().prompt().turn().shutdownAfter(1, 1).resume().prompt()
    const rows = [row(log, 2)]
    const summary = await summarize(closedHome(log.turn().shutdownAfter(2, 3), rows).file)
    assert.deepEqual([summary.totals.apiCalls, costs(summary)], [2, { squad: 0.03 }])
  })

  test('counts a call once that is in its totals and in the database, but has no answer', async () => {
    const log = new RuntimeLog().prompt().shutdownAfter(1, 2)
    assert.deepEqual(costs(await summarize(closedHome(log, [row(log, 2)]).file)), { squad: 0.02 })
  })

  test('is followed call by call, whichever of the row and the line comes first', async (t) => {
    const home = scratch()
    const log = new RuntimeLog({ at: Date.now() - 1000 }).prompt()
    const { send } = writer(t, home)
    await send(SCHEMA + row(log, 1))
    log.spawn('ripley').write({ home, pid: process.pid })
    const { seen } = watch(t, ['--copilot', '--all', '--json'], { env: { COPILOT_HOME: home } })
    await seen(({ totals }) => totals.estimatedCost === 0.01)
    log.answer({ agentId: 'ripley' }).write({ home })
    await seen(({ totals }) => totals.apiCalls === 2)
    await send(row(log, 4, 'ripley'))
    const snapshot = await seen(({ totals }) => totals.costSource === 'billed' && totals.apiCalls === 2)
    assert.deepEqual(costs(snapshot), { squad: 0.01, ripley: 0.04 })
  })
})
