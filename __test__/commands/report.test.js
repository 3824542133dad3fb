'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { cleanup, report, summarize } = require('squad-observe')
const { assertFails, run, runJson } = require('../support/command.js')
const { Conversation } = require('../support/conversation.js')
const { event, observe, scratch, usage } = require('../support/observer.js')
const { copilotLogs, recordings } = require('../support/recordings.js')
const { RuntimeLog } = require('../support/runtime-log.js')
const { pluck } = require('../support/values.js')

// report() must not keep its figures in the cache folder of whoever runs the tests.
process.env.XDG_CACHE_HOME = process.env.LOCALAPPDATA = scratch()

const ALL = ['--copilot', '--all']
const at = (time) => Date.parse(`2026-${time}Z`)
const billed = (cents) => usage({ copilotUsage: { totalNanoAiu: cents * 1e9 } })

function inHome(logs, env) {
  const home = scratch()
  logs.forEach((log) => log.write({ home }))
  return { env: { COPILOT_HOME: home, ...env } }
}

/** Each row as its keys and its cents. */
async function rows(by, options, ...flags) {
  const answer = await runJson(['report', ...ALL, '--by', by, ...flags], options)
  return answer.rows.map((row) => [
    ...by.split(',').map((key) => row[key]),
    Math.round(row.estimatedCost * 100),
  ])
}

/** A session that runs over midnight and is resumed on another branch, its fork, and one of another repository. */
function week() {
  const context = (branch) => ({ cwd: '/home/dev/shop', repository: 'acme/shop', branch })
  const first = new RuntimeLog({ at: at('03-01T23:50:00') }).add('session.context_changed', context('main'))
  first
    .prompt('Mend the cart')
    .delegate('Ana', { credits: 1 })
    .wait(20 * 60_000)
    .turn({ credits: 4 })
  const fork = first.fork().prompt('Try another way').delegate('ana', { credits: 8 })
  first
    .wait(86_400_000)
    .add('session.resume', { context: context('cart') })
    .prompt()
    .turn({ credits: 32 })
  const other = new RuntimeLog({ at: at('04-10T12:00:00'), repository: 'acme/api' }).prompt('Add a route')
  other.spawn('bo', { credits: 64 }).add('subagent.failed', { toolCallId: 'call', error: 'Broke' }, 'bo')
  return [first, fork, other.endTool().turn()]
}

test('each call counts once, on the day and the branch on which it was made', async () => {
  const [logs, options] = [week().slice(0, 2), {}]
  Object.assign(options, inHome(logs))
  for (const [by, expected] of Object.entries({
    day: [
      ['2026-03-01', 2],
      ['2026-03-02', 20],
      ['2026-03-03', 32],
    ],
    week: [
      ['2026-02-23', 2],
      ['2026-03-02', 52],
    ],
    'month,model': [['2026-03', 'gpt-4.1', 54]],
    agent: [
      ['squad', 45],
      ['Ana', 9],
    ],
    session: [
      [logs[0].id, 38],
      [logs[1].id, 16],
    ],
  })) {
    assert.deepEqual(await rows(by, options), expected, by)
  }
  assert.deepEqual((await rows('repository,branch', options))[0], ['acme/shop', 'cart', 32])
})

test('a day is a local one, and --since and --until include both of theirs, in list too', async () => {
  const options = inHome(week(), { TZ: 'America/New_York' })
  assert.deepEqual(await rows('day', options), [
    ['2026-03-01', 22],
    ['2026-03-02', 32],
    ['2026-04-10', 64],
  ])
  for (const [flags, cost] of [
    [['--since', '2026-03-02', '--until', '2026-03-02'], 0.32],
    [['--until', '2026-03-01'], 0.22],
    [['--since', '2026-04-10'], 0.64],
    [['--since', '1h'], null],
  ]) {
    const answers = await Promise.all(
      ['report', 'list'].map((name) => runJson([name, ...ALL, ...flags], options)),
    )
    assert.deepEqual(
      answers.map(({ total }) => total.estimatedCost || null),
      [cost, cost],
      flags.join(' '),
    )
  }
})

test('the table has bars, a total, and the marks of an unknown cost', async () => {
  const { stdout } = await run(['report', ...ALL, '--by', 'month'], inHome(week(), { COLUMNS: '80' }))
  assert.match(
    stdout,
    /2026-03 +6 +6\.6k +0% +\$0\.5400 +█{17}\n +2026-04 +2 .* ≥\$0\.6400 +█{20}\n +Total +8 .*≥\$1\.18\n/,
  )
})

test('its total is that of summary for every recorded log', async (t) => {
  const same = (found, wanted, name) => {
    const figures = ({ estimatedCost, costSource, apiCalls, inputTokens }) => [
      estimatedCost,
      costSource,
      apiCalls,
      inputTokens,
    ]
    assert.deepEqual(figures(found), figures(wanted), name)
  }
  for (const name of recordings.names) {
    const { observer, dir } = observe(t)
    recordings.feed(name, observer)
    const { totals } = await observer.close()
    same((await report({ dir })).total, totals, name)
  }
  for (const name of copilotLogs.names) {
    const home = scratch()
    const { totals } = await summarize(copilotLogs.write(name, path.join(home, 'session-state')))
    same((await runJson(['report', ...ALL], { env: { COPILOT_HOME: home } })).total, totals, name)
  }
})

test('a log, an archive and a summary alone all count, and a copy does not', async (t) => {
  const dir = path.join(scratch(), 'logs')
  for (const [batchId, cents] of [
    ['archived', 1],
    ['gone', 2],
    ['kept', 4],
  ]) {
    const { observer } = observe(t, { dir, batchId })
    observer.record(batchId, batchId, billed(cents))
    await observer.close()
    if (batchId === 'archived') await cleanup({ dir, compressAfter: '0s' })
  }
  fs.rmSync(path.join(dir, 'gone.jsonl'))
  fs.copyFileSync(path.join(dir, 'kept.jsonl'), path.join(dir, 'copy.jsonl'))
  assert.ok(fs.existsSync(path.join(dir, 'archived.jsonl.zst')))
  const { rows: found, total } = await report({ dir, by: 'agent' })
  assert.deepEqual(
    [pluck(found, 'agent'), total.estimatedCost, total.costSource],
    [['kept', 'gone', 'archived'], 0.07, 'billed'],
  )
})

test("a session that is in an observer's log and in the runtime's own counts once", async (t) => {
  const log = new RuntimeLog().prompt().turn({ credits: 3 })
  const { observer, dir } = observe(t)
  log.lines.forEach((line) => observer.record('squad', log.id, JSON.parse(line)))
  observer.record('other', 'only logged', billed(10))
  await observer.close()
  const costs = async () =>
    (await runJson(['report', ...ALL, '--dir', dir], inHome([log]))).total.estimatedCost
  assert.equal(await costs(), 0.13)
  log.resume().prompt().turn({ credits: 20 })
  assert.equal(await costs(), 0.33)
})

test("a file that can't be read is named, and makes the total a lower bound", async () => {
  const options = inHome([new RuntimeLog().prompt().turn({ credits: 3 })])
  const broken = path.join(options.env.COPILOT_HOME, 'session-state', 'broken', 'events.jsonl')
  fs.mkdirSync(path.dirname(broken))
  fs.writeFileSync(broken, Buffer.alloc(4096, 0xfe))
  const { stdout, stderr, code } = await run(['report', ...ALL, '--json'], options)
  const { total, unreadable } = JSON.parse(stdout)
  assert.deepEqual([code, total.estimatedCost, total.costSource, unreadable.length], [0, 0.03, 'partial', 1])
  assert.ok(stderr.includes(broken))
})

for (const [name, place, make] of [
  ['a damaged database', 'session-store.db', (file) => fs.writeFileSync(file, Buffer.alloc(4096, 0xfe))],
  ['a link to nothing', 'session-state/lost.jsonl', (file) => fs.symlinkSync(`${file}.gone`, file)],
]) {
  test(`${name} is named once, and makes the total a lower bound`, async () => {
    const options = inHome([1, 2].map((credits) => new RuntimeLog().prompt().turn({ credits })))
    make(path.join(options.env.COPILOT_HOME, place))
    const { stdout, stderr } = await run(['report', ...ALL, '--json'], options)
    const { total, unreadable } = JSON.parse(stdout)
    assert.deepEqual([total.estimatedCost, total.costSource, unreadable.length], [0.03, 'partial', 1])
    assert.equal(stderr.split(path.basename(place)).length, 2)
  })
}

test("a summary alone gives way to the runtime's log of the same calls", async (t) => {
  const [log] = week()
  const { observer, dir } = observe(t, { batchId: 'gone' })
  log.lines.forEach((line) => observer.record('squad', log.id, JSON.parse(line)))
  await observer.close()
  fs.rmSync(path.join(dir, 'gone.jsonl'))
  assert.deepEqual(await rows('day', inHome([log]), '--dir', dir), await rows('day', inHome([log])))
})

test('a Claude session that changes its branch is split between the two', async () => {
  const config = scratch()
  const row = (gitBranch, second, rest) => {
    const timestamp = new Date(at('03-01T12:00:00') + second * 1000)
    return `${JSON.stringify({ sessionId: 's', uuid: `${second}`, cwd: '/app', gitBranch, timestamp, ...rest })}\n`
  }
  const turn = (branch, index) => {
    const tokens = { input_tokens: 10_000 * (index + 1), output_tokens: 0 }
    const answer = {
      id: branch,
      model: 'claude-sonnet-4-5',
      role: 'assistant',
      stop_reason: 'end_turn',
      usage: tokens,
    }
    return (
      row(branch, 2 * index, { type: 'user', message: { role: 'user', content: 'Go on' } }) +
      row(branch, 2 * index + 1, { type: 'assistant', message: { ...answer, content: [] } })
    )
  }
  fs.mkdirSync(path.join(config, 'projects', '-app'), { recursive: true })
  fs.writeFileSync(path.join(config, 'projects', '-app', 's.jsonl'), ['main', 'cart'].map(turn).join(''))
  assert.deepEqual(await rows('branch', { env: { CLAUDE_CONFIG_DIR: config } }, '--claude'), [
    ['cart', 6],
    ['main', 3],
  ])
})

test('CSV leaves unknown tokens and an unknown cost empty', async (t) => {
  const { observer, dir } = observe(t)
  observer.record('ana', 's', event('assistant.usage', { model: 'gpt-4.1' }))
  await observer.close()
  const { stdout } = await run(['report', '--dir', dir, '--by', 'agent', '--csv'])
  assert.match(stdout, /\nana,1,1,,,,,,,\w+\n$/)
})

test('a name stays text in CSV, in Markdown and in a terminal', async (t) => {
  const { observer, dir } = observe(t)
  const names = ['=HYPERLINK("x","y")', '@all|[a](b)', '-1;+2', 'esc\x1b[2J']
  names.forEach((name, index) => observer.record(name, `s${index}`, billed(9 - index)))
  await observer.close()
  const printed = async (...flags) => (await run(['report', '--dir', dir, '--by', 'agent', ...flags])).stdout
  const [titles, ...lines] = (await printed('--csv')).trimEnd().split('\n')
  assert.match(titles, /^agent,apiCalls,.*estimatedCost,costSource$/)
  assert.deepEqual(
    lines.map((line) => line.split(',1,0,1000,100,')[0]),
    [`"'=HYPERLINK(""x"",""y"")"`, "'@all|[a](b)", `"'-1;'+2"`, 'esc'],
  )
  assert.ok((await printed('--markdown')).includes('| `@all¦[a](b)` |'))
  assert.ok(!(await printed()).includes('\x1b'))
})

test('two periods and two runs are compared by member, the largest change first', async () => {
  const day = (date, calls, error) => {
    const log = new RuntimeLog({ at: at(`05-${date}T10:00:00`) }).prompt()
    const lead = new Conversation(log).work(1)
    const members = [new Conversation(log, 'ana').work(calls).end(), new Conversation(log, 'ana').end(error)]
    lead.end()
    return { log, cost: members[0].cost + members[1].cost }
  }
  const [before, after] = [day('04', 9, 'Broke'), day('05', 1)]
  const options = inHome([before.log, after.log])
  const period = ['--since', '2026-05-05', '--until', '2026-05-05', '--compare']
  const { comparison } = await runJson(['report', ...ALL, ...period], options)
  const runs = ['summary', ...ALL, after.log.id, '--compare', before.log.id]
  assert.deepEqual((await runJson(runs, options)).agents, comparison.agents)
  assert.deepEqual([comparison.before, pluck(comparison.agents, 'agent')], ['2026-05-04', ['ana', 'squad']])
  const figures = (side) => [side.apiCalls, side.tasks, side.failures, side.costPerTask.toFixed(6)]
  assert.deepEqual(
    [figures(comparison.agents[0].before), figures(comparison.agents[0].after)],
    [
      [11, 2, 1, (before.cost / 2).toFixed(6)],
      [3, 2, 0, (after.cost / 2).toFixed(6)],
    ],
  )
  assert.match((await run(runs, options)).stdout, /ana +\$0\.\d+ → \$0\.\d+ +-\$0\.0\d+ +11 → 3 .* 1 → 0\n/)
})

test('list tells sessions apart within 80 columns, by ids that the other commands take', async (t) => {
  const [logs, narrow] = [week(), { COLUMNS: '80' }]
  const { stdout } = await run(['list', ...ALL], inHome(logs, narrow))
  assert.match(stdout, new RegExp(`${logs[2].id.slice(0, 8)} .* api .*Add a route`))
  assert.match(stdout, /shop +cart +Mend the cart/)

  const { observer, record, dir } = observe(t, { batchId: logs[0].id })
  record(event('user.message', { content: `Ship it ${'now '.repeat(50)}` }), billed(1))
  record(event('session.error', { errorType: 'query', message: 'Broke' }), event('session.idle'))
  await observer.close()
  await observe(t, { dir, batchId: '2026-01-01T00-00-00-000Z-abcd' }).observer.close()
  const ours = (await run(['list', '--dir', dir], { env: narrow })).stdout
  assert.match(ours, /1 failed +\$0\.0100 +Ship it/)
  assert.ok(`${stdout}${ours}`.split('\n').every((line) => line.length <= 80))
  assert.equal((await runJson(['summary', logs[0].id.slice(0, 8), '--dir', dir])).batchId, logs[0].id)
})

test('wrong usage names its cause, in the command and in the library', async () => {
  for (const [args, options, reason] of [
    [['--by', 'colour'], { by: 'colour' }, /colour.*day/],
    [['--since', '2026-02-30'], { since: '2026-02-30' }, /is no date/],
    [['--since', '2d', '--until', '3d'], { since: '2d', until: '3d' }, /must be before/],
    [['--all'], { all: true }, /all.* widens/],
  ]) {
    await assertFails(['report', ...args], 2, reason)
    await assert.rejects(report(options), { name: 'TypeError', message: reason })
  }
})
