'use strict'

const assert = require('node:assert/strict')
const { spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { heldWallClock } = require('../support/clock.js')
const { run, runJson, watch } = require('../support/command.js')
const { DAY_MS, age, logFile } = require('../support/logs.js')
const { observe, scratch, until } = require('../support/observer.js')
const { needsPreload } = require('../support/preload.js')
const { project } = require('../support/project.js')
const { RuntimeLog, metric, repository } = require('../support/runtime-log.js')
const { TOKEN } = require('../support/secrets.js')
const { pluck } = require('../support/values.js')

// The runtime marks an open session with its process id. A log that is written with ours counts as running.
const { pid } = process

const prompted = (id, cwd, at = Date.now() - 2000) => new RuntimeLog({ id, cwd, at }).prompt()
const rows = ({ agents }) => agents.map((row) => `${row.sessionId} ${row.agentName} ${row.status}`)

test("watch --copilot shows the repository's running sessions, and adds new and resumed ones", async (t) => {
  const { cwd, home, options } = repository()
  const totals = { 'gpt-4.1': metric(1, 1000, 100, 8) }
  const old = prompted('old', cwd, Date.now() - 7 * DAY_MS)
  old.turn({ credits: 8 }).shutdown(totals).write({ home })
  prompted('foreign', scratch()).turn({ credits: 16 }).write({ home, pid })
  const team = prompted('team', cwd).spawn('ripley', { credits: 1 })
  team.write({ home, pid })
  const { seen } = watch(t, ['--copilot', '--json'], options)
  assert.deepEqual(rows(await seen(() => true)), ['team squad delegating', 'team ripley waiting'])

  team.answer({ agentId: 'ripley', credits: 2 }).write({ home })
  prompted('brief', cwd).turn({ credits: 4 }).shutdown(totals).write({ home })
  await seen((snapshot) => snapshot.totals.estimatedCost === 0.07)

  old
    .wait(7 * DAY_MS - 3_600_000)
    .resume()
    .write({ home, pid })
  const { sessions, elapsedMs } = await seen((snapshot) => snapshot.totals.estimatedCost === 0.15)
  assert.deepEqual(pluck(sessions, 'sessionId'), ['team', 'brief', 'old'])
  assert.ok(elapsedMs < DAY_MS, 'the week before the resume is no time at work')
})

test('a killed session keeps its cost in the table, and counts once when it is resumed', async (t) => {
  const { cwd, home, options } = repository()
  const { output, seen } = watch(t, ['--copilot', '--json'], options)
  await until(() => output.stderr.includes('waiting for a Copilot session'))

  const runtime = spawn(process.execPath, ['-e', 'process.stdin.resume()'])
  t.after(() => runtime.kill())
  const log = prompted('night', cwd).tool('bash', { command: 'npm test' }, { credits: 3 })
  log.write({ home, pid: runtime.pid })
  await seen((snapshot) => rows(snapshot)[0] === 'night squad tool')
  runtime.kill('SIGKILL')
  await once(runtime, 'exit')
  const killed = await seen(({ state }) => state === 'crashed')
  assert.deepEqual([rows(killed), killed.totals.estimatedCost], [['night squad interrupted'], 0.03])
  await until(() => output.stderr.includes('session night was killed: $0.0300 billed'))

  log.add('session.resume').prompt().turn({ credits: 1 }).write({ home, pid })
  const resumed = await seen((snapshot) => rows(snapshot)[0] === 'night squad waiting')
  assert.deepEqual([resumed.state, resumed.totals.estimatedCost], ['live', 0.04])
})

test('a session that has waited all night is no stall, and one that hangs in a tool is', async (t) => {
  const { cwd, home, options } = repository()
  const evening = Date.now() - DAY_MS / 2
  prompted('idle', cwd, evening).turn().checkpoint(2).write({ home, pid })
  prompted('hung', cwd, evening).tool('bash', { command: 'npm test' }).write({ home, pid })
  const { diagnostics, totals } = await watch(t, ['--copilot', '--json'], options).seen(
    (snapshot) => snapshot.diagnostics.length > 0,
  )
  assert.deepEqual(
    diagnostics.map(({ sessionId, cause }) => [sessionId, cause]),
    [['hung', 'tool']],
  )
  assert.equal(totals.estimatedCost, 0.02)
})

test("a log that can't be read is named, and the other sessions go on", async (t) => {
  const { cwd, home, options } = repository()
  const log = prompted('good', cwd).turn({ credits: 1 })
  log.write({ home, pid })
  const { output, seen } = watch(t, ['--copilot', '--all', '--json'], options)
  await seen(() => true)
  // A watch would wait a few seconds for more lines in a file that has just been written.
  const bad = logFile('no log\n', path.join(scratch(), 'events.jsonl'))
  age(bad, 1)
  fs.renameSync(path.dirname(bad), path.join(home, 'session-state', 'bad'))
  await until(() => /bad.events\.jsonl/.test(output.stderr))
  log.prompt().turn({ credits: 1 }).write({ home })
  assert.deepEqual(rows(await seen(({ totals }) => totals.estimatedCost === 0.02)), ['good squad waiting'])
})

test('--max-cost rings once, when the sessions together pass it', async (t) => {
  const { cwd, home, options } = repository()
  const [first, second] = ['first', 'second'].map((id) => prompted(id, cwd).turn({ credits: 5 }))
  for (const log of [first, second]) log.write({ home, pid })
  const { output, seen } = watch(t, ['--copilot', '--max-cost', '0.10', '--json'], options)
  await seen(({ totals }) => totals.estimatedCost === 0.1)
  for (const total of [0.11, 0.12]) {
    first.prompt().turn({ credits: 1 }).write({ home })
    await seen(({ totals }) => totals.estimatedCost === total)
  }
  assert.equal(
    output.stderr,
    "\x07squad-observe: $0.1100 is above --max-cost $0.1000; watch can't stop the run\n",
  )
})

test('a watch of one session exits 3 if it passed --max-cost, and says when it cannot tell', async () => {
  const { cwd, home, options } = repository()
  for (const [id, credits] of Object.entries({ known: 5, unknown: 0 })) {
    fs.utimesSync(prompted(id, cwd).turn({ credits }).write({ home }), 1000, 1000)
  }
  const watched = (id, limit) => run(['watch', '--copilot', id, '--max-cost', limit], options)
  assert.deepEqual([(await watched('kn', '0.04')).code, (await watched('kn', '0.05')).code], [3, 0])
  assert.match((await watched('unk', '1')).stderr, /the limit may be passed unseen/)
})

test('a watch with no batch to show suggests --copilot', async (t) => {
  const { cwd, home, options } = repository()
  prompted('one', cwd).write({ home, pid })
  const { output } = watch(t, [], options)
  await until(() => output.stderr.includes('\n'))
  assert.match(output.stderr, /waiting for a batch .*add --copilot/)
})

test('replay and timeline take a session, and show its members without their secrets', async () => {
  const { cwd, home, options } = repository()
  const log = prompted('team', cwd).delegate('ripley', { credits: 1 })
  log
    .tool('bash', { command: `login ${TOKEN}` }, { credits: 1 })
    .endTool()
    .write({ home })
  for (const command of ['replay', 'timeline']) {
    const { code, stdout } = await run([command, '--copilot'], options)
    assert.deepEqual([code, stdout.includes('ripley'), stdout.includes(TOKEN)], [0, true, false], command)
  }
})

test(
  'a session that loses its mark just before its shutdown, as at /clear, ends once and as finished',
  needsPreload,
  async (t) => {
    const { cwd, home, options } = repository()
    const log = prompted('cleared', cwd).tool('bash', {}, { credits: 1 })
    const file = log.write({ home, pid })
    fs.utimesSync(file, 1000, 1000)
    // A watch waits a moment for the shutdown. On a held clock, that moment lasts as long as it takes.
    const env = { ...options.env, ...heldWallClock().env }
    const { output, seen } = watch(t, ['--copilot', '--json'], { cwd, env })
    await seen(() => true)
    fs.rmSync(path.join(path.dirname(file), `inuse.${pid}.lock`))
    // Another session's arrival shows that the watch has looked at the folder since.
    prompted('next', cwd).write({ home, pid })
    await seen(({ sessions }) => sessions.length === 2)
    log.shutdownAfter(1).write({ home })
    await until(() => output.stderr.includes('finished'))
    assert.equal(output.stderr, 'squad-observe: session cleared finished: $0.0100 billed (1 credit)\n')
  },
)

test('the elapsed time never goes back when a session is resumed', async (t) => {
  const { cwd, home, options } = repository()
  const log = prompted('again', cwd, Date.now() - 600_000).turn({ credits: 1 })
  log.write({ home, pid })
  const { seen, snapshots } = watch(t, ['--copilot', '--json'], options)
  await seen(({ elapsedMs }) => elapsedMs > 500_000)
  log.wait(599_000).add('session.resume').prompt().turn({ credits: 1 }).write({ home })
  await seen(({ totals, elapsedMs }) => totals.apiCalls === 2 && elapsedMs > 0)
  const times = snapshots().map(({ elapsedMs }) => elapsedMs)
  assert.deepEqual(
    times,
    times.toSorted((a, b) => a - b),
  )
})

test('a session that a running CLI has switched to is live before it is marked', async () => {
  const { cwd, home, options } = repository()
  prompted('left', cwd).turn().write({ home, pid })
  prompted('resumed', cwd).tool('bash', {}).write({ home })
  const stateWhenOpenedAt = async (at) => {
    const open = { openedAt: new Date(at).toISOString() }
    project({ 'open-sessions-state.json': { left: open, resumed: open } }, home)
    return (await runJson(['summary', '--copilot', 'resumed'], options)).state
  }
  assert.equal(await stateWhenOpenedAt(Date.now() + 1000), 'live')
  assert.equal(await stateWhenOpenedAt(Date.now() - DAY_MS), 'crashed')
})

test("watch takes the config file's threshold and budget, and says that it can only warn", async (t) => {
  const { cwd, home, options } = repository()
  project(
    {
      '.squad/config.json': {
        observe: { slowAfterMs: 50, budget: { perSubagentUsd: 0.02, action: 'abort' } },
      },
    },
    cwd,
  )
  const log = new RuntimeLog({ cwd, at: Date.now() - 2000 }).prompt().delegate('dallas', { credits: 3 })
  log.tool('bash', { command: 'sleep 99' }, { credits: 1 }).write({ home, pid: process.pid })
  const { seen, output } = watch(t, ['--copilot', '--json'], options)
  const { budgets } = await seen(({ diagnostics }) => diagnostics.some(({ cause }) => cause === 'tool'))
  assert.deepEqual(
    budgets.map(({ agentName, level, action }) => [agentName, level, action]),
    [['dallas', 'exceeded', 'warn']],
  )
  assert.match(output.stderr, /watch can only warn of a budget/)
})

test("a session that is both in an observer's log and in the runtime's counts once", async (t) => {
  const transcript = new RuntimeLog().prompt().turn({ credits: 3 }).shutdownAfter(1, 3)
  const { observer, log } = observe(t)
  for (const line of transcript.lines) observer.record('squad', transcript.id, JSON.parse(line))
  await observer.close()
  const { ended, latest } = watch(t, [transcript.write(), log, '--json'])
  await ended
  assert.deepEqual([latest().totals.estimatedCost, latest().agents.length], [0.03, 1])
})
