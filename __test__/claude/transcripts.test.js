'use strict'

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { bills, claudeHome, homeNames } = require('../support/claude.js')
const { assertFails, run, runJson, watch } = require('../support/command.js')
const { scratch, statuses } = require('../support/observer.js')
const { TOKEN, TOKEN_BODY } = require('../support/secrets.js')
const { pluck, total } = require('../support/values.js')

const read = (file) => fs.readFileSync(file, 'utf8')
const rowsOf = (file) => read(file).split(/(?<=\n)/)

/** Each file under `folder`, with its time of change. */
const listing = (folder) =>
  fs
    .readdirSync(folder, { recursive: true })
    .map((name) => [name, fs.statSync(path.join(folder, name)).mtimeMs])

/** Cuts a transcript off after its first call of a tool, and returns the rest. */
function cutAtTool(log) {
  const rows = rowsOf(log)
  const end = rows.findIndex((row) => JSON.parse(row).message?.content?.[0]?.type === 'tool_use') + 1
  fs.writeFileSync(log, rows.slice(0, end).join(''))
  return rows.slice(end).join('')
}

function mark({ home, logs: [log] }, fields) {
  const file = path.join(home, 'sessions', `${fields.pid}.json`)
  fs.mkdirSync(path.dirname(file), { recursive: true })
  fs.writeFileSync(file, JSON.stringify({ sessionId: path.basename(log, '.jsonl'), ...fields }))
  return file
}

for (const name of homeNames) {
  test(`the transcripts of ${name} give the model's bill, and are left as they were`, async () => {
    const where = claudeHome(name)
    const before = listing(where.home)
    const billed = (field) => total(Object.values(bills[name]), (bill) => bill[field])
    const hasCutStreams = name === 'errors'
    const { total: listed } = await runJson(['list', '--claude'], where)
    assert.ok(
      Math.abs(listed.estimatedCost - billed(hasCutStreams ? 'total_cost_usd' : 'listPriceUsd')) < 1e-9,
    )
    assert.equal(listed.costSource, name === 'killed' ? 'partial' : 'estimated')

    const totals = pluck(await Promise.all(where.logs.map((log) => summarize(log))), 'totals')
    for (const field of hasCutStreams ? ['apiCalls'] : ['apiCalls', 'inputTokens', 'outputTokens']) {
      assert.equal(
        total(totals, (each) => each[field]),
        billed(field),
        field,
      )
    }
    assert.deepEqual(listing(where.home), before)
  })
}

test('sub-agents have their own rows, outcomes and costs', async () => {
  const summary = await runJson(['summary', '--claude'], claudeHome('hidden-calls'))
  assert.deepEqual(
    summary.agents.map((row) => [row.agentName, row.depth, row.status, row.outputTokens]),
    [
      ['claude', 0, 'completed', 840],
      ['Split the job', 1, 'completed', 336],
      ['Do a part', 2, 'completed', 349],
      ['Try and fail', 1, 'failed', 220],
    ],
  )
  assert.equal(summary.costliestPrompts[0].cost, summary.totals.estimatedCost)
})

test('a transcript is known by its content, under any name and on standard input', async () => {
  const [log] = claudeHome('compaction').logs
  const { totals } = await summarize(log)
  const copy = path.join(scratch(), 'yesterday.txt')
  fs.writeFileSync(copy, `\uFEFF${read(log).replaceAll('\n', '\r\n')}`)
  assert.deepEqual((await summarize(copy)).totals, totals)
  assert.deepEqual((await runJson(['summary', '-'], { input: read(log) + read(log) })).totals, totals)
})

test('a fork whose parent is gone counts only its own calls', async () => {
  const [parent, fork] = claudeHome('resume').logs
  const { totals } = await summarize(fork)
  fs.rmSync(parent)
  const { apiCalls, estimatedCost } = (await summarize(fork)).totals
  assert.deepEqual([apiCalls, estimatedCost], [2, totals.estimatedCost])
})

test('a damaged line of a sub-agent is named, and makes the cost a lower bound', async () => {
  const edit = (text, file) => (/agent-\w+\.jsonl$/.test(file) ? `${text}{"type":"assist\n` : text)
  const { stdout, stderr } = await run(['summary', '--claude', '--json'], claudeHome('subagents', { edit }))
  assert.equal(stderr.match(/agent-\w+\.jsonl: /g).length, 3)
  assert.equal(JSON.parse(stdout).totals.costSource, 'partial')
})

test('no command shows a secret, and a copy keeps the figures of the sub-agents', async () => {
  const where = claudeHome('subagents', { edit: (text) => text.replaceAll('echo ', `echo ${TOKEN} `) })
  const copy = path.join(scratch(), 'copy.jsonl')
  for (const args of [
    ['summary'],
    ['timeline', '--text'],
    ['replay', '--json', '--speed', 'max'],
    ['status', '--full'],
    ['export', '-o', copy, '--capture', 'standard'],
  ]) {
    const { code, stdout } = await run([...args, '--claude'], {
      ...where,
      env: { ...where.env, COLUMNS: '200' },
    })
    const shown = args[0] === 'export' ? read(copy) : stdout
    assert.deepEqual(
      [code, shown.includes('echo [redacted]'), shown.includes(TOKEN_BODY)],
      [0, true, false],
      args[0],
    )
  }
  const [original, copied] = [await summarize(where.logs[0]), await summarize(copy)]
  assert.deepEqual([copied.totals, statuses(copied)], [original.totals, statuses(original)])
})

test("only this folder's sessions are taken, and only one runtime's", async () => {
  const { env } = claudeHome('build')
  await assertFails(['summary', '--claude'], 1, /no Claude sessions of .*; add --all/, { env })
  assert.equal((await runJson(['list', '--claude', '--all'], { env })).batches.length, 3)
  await assertFails(['list', '--claude', '--copilot'], 2, /not both/, { env })
  await assertFails(
    ['summary'],
    1,
    /add --claude for this repository's Claude Code sessions/,
    claudeHome('build'),
  )
})

test('a session is live while the process that marked it runs', async () => {
  const stateWith = async (fields) => {
    const where = claudeHome('compaction')
    cutAtTool(where.logs[0])
    mark(where, fields)
    return (await summarize(where.logs[0])).state
  }
  assert.equal(await stateWith({ pid: process.pid }), 'live')
  assert.equal(await stateWith({ pid: spawnSync(process.execPath, ['-v']).pid }), 'crashed')
  if (process.platform === 'linux')
    assert.equal(await stateWith({ pid: process.pid, procStart: '1' }), 'crashed')
})

test('without a mark, a session is live if it was in mid-turn a moment ago', async () => {
  const stateAt = async (ageMs, cut) => {
    const time = new Date(Date.now() - ageMs).toISOString()
    const edit = (text) => text.replaceAll(/(?<="timestamp":")[^"]+/g, time)
    const [log] = claudeHome('compaction', { edit }).logs
    cut?.(log)
    return (await summarize(log)).state
  }
  const states = [
    await stateAt(60_000, cutAtTool),
    await stateAt(3_600_000, cutAtTool),
    await stateAt(60_000),
  ]
  assert.deepEqual(states, ['live', 'crashed', 'finished'])
})

test('watch follows a session, and finds its sub-agents as they start', async (t) => {
  const where = claudeHome('subagents')
  const [log] = where.logs
  const { totals } = await summarize(log)
  const folder = log.replace(/\.jsonl$/, '')
  fs.renameSync(folder, `${folder}-later`)
  const [rest, marked] = [cutAtTool(log), mark(where, { pid: process.pid })]
  const { seen } = watch(t, ['--claude', '--json'], where)
  const early = await seen(({ agents }) => agents[0].status === 'tool')
  assert.equal(early.totals.costSource, 'partial')

  fs.renameSync(`${folder}-later`, folder)
  fs.appendFileSync(log, rest)
  await seen(({ agents }) => agents.length === 4)
  fs.rmSync(marked)
  assert.deepEqual((await seen(({ state }) => state === 'finished')).totals, totals)
})

test("version 2.0's sub-agents, which lie beside the sessions, belong to theirs", async () => {
  const where = claudeHome('subagents', {
    edit: (text) => text.replaceAll(/(?<="version":")[^"]+/g, '2.0.77'),
  })
  const [log] = where.logs
  const { totals } = await summarize(log)
  const folder = path.join(log.replace(/\.jsonl$/, ''), 'subagents')
  for (const name of fs.readdirSync(folder))
    fs.renameSync(path.join(folder, name), path.join(path.dirname(log), name))
  assert.deepEqual((await summarize(log)).totals, totals)
  assert.equal((await runJson(['list', '--claude'], where)).batches.length, 1)
})

test('a session that maxTurns has cut off has failed, and says why', async () => {
  const [log] = claudeHome('compaction').logs
  cutAtTool(log)
  const { sessionId, timestamp } = JSON.parse(rowsOf(log).at(-1))
  const attachment = { type: 'max_turns_reached', maxTurns: 2 }
  fs.appendFileSync(log, `${JSON.stringify({ type: 'attachment', sessionId, timestamp, attachment })}\n`)
  const [{ status, activity }] = (await summarize(log)).agents
  assert.deepEqual([status, activity], ['failed', 'cut off: Reached maximum number of turns (2)'])
})
