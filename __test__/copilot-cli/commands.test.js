'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { assertFails, run, runJson } = require('../support/command.js')
const { logFile } = require('../support/logs.js')
const { scratch } = require('../support/observer.js')
const { configured, project } = require('../support/project.js')
const { copilotLogs } = require('../support/recordings.js')
const { RuntimeLog, metric, repository } = require('../support/runtime-log.js')
const { TOKEN } = require('../support/secrets.js')
const { pluck } = require('../support/values.js')

/** A finished session of one call, for one credit. */
const session = (options) => new RuntimeLog(options).prompt().turn({ credits: 1 }).shutdownAfter(1, 1)

async function listed(options, ...flags) {
  const { batches } = await runJson(['list', '--copilot', ...flags], options)
  return batches.map(({ batchId }) => batchId).toSorted()
}

/** Every file under `dir`, with its size and time. */
function survey(dir) {
  return fs.readdirSync(dir, { recursive: true }).map((name) => {
    const { size, mtimeMs } = fs.statSync(path.join(dir, name))
    return { name, size, mtimeMs }
  })
}

describe('--copilot', () => {
  test("finds this repository's sessions, those of its worktrees too, and with --all the rest", async () => {
    const { cwd, git, home, options } = repository()
    const [linked, deleted] = ['linked', 'deleted'].map((name) => path.join(scratch(), name))
    const nested = path.join(cwd, 'vendor')
    git('remote', 'add', 'origin', 'git@example.com:Acme/app.git')
    for (const worktree of [linked, deleted]) git('worktree', 'add', '--quiet', worktree)
    git('init', '--quiet', nested)
    fs.rmSync(deleted, { recursive: true })

    const ours = { root: cwd, below: path.join(cwd, 'src'), linked, deleted }
    const others = { nested, sibling: `${cwd}-2`, moved: scratch() }
    for (const [id, dir] of Object.entries({ ...ours, ...others })) session({ id, cwd: dir }).write({ home })
    session({ id: 'removed', cwd: path.join(scratch(), 'gone'), repository: 'acme/app' }).write({ home })
    fs.writeFileSync(path.join(home, 'session-state', 'moved', 'workspace.yaml'), `id: moved\ncwd: ${cwd}\n`)

    const expected = [...Object.keys(ours), 'moved', 'removed'].toSorted()
    assert.deepEqual(await listed(options), expected)
    assert.deepEqual(await listed({ ...options, cwd: linked }), expected)
    assert.deepEqual(await listed(options, '--all'), [...expected, 'nested', 'sibling'].toSorted())
  })

  test('looks in the home folder without COPILOT_HOME', async () => {
    const [cwd, user] = [scratch(), scratch()]
    session({ id: 'one', cwd }).write({ home: path.join(user, '.copilot') })
    assert.deepEqual(await listed({ cwd, env: { COPILOT_HOME: '', HOME: user, USERPROFILE: user } }), ['one'])
  })

  test('names a session by its id or the start of it, and by default takes the last written', async () => {
    const { cwd, home, options } = repository()
    for (const [age, id] of ['ab12', 'ab1', 'cd34'].entries()) {
      fs.utimesSync(session({ id, cwd }).write({ home }), 1000 - age, 1000 - age)
    }
    session({ id: 'ef56', cwd: scratch() }).write({ home })
    const found = async (...name) => (await runJson(['summary', '--copilot', ...name], options)).batchId
    assert.deepEqual(
      [await found(), await found('c'), await found('ab1'), await found('ef')],
      ['ab12', 'cd34', 'ab1', 'ef56'],
    )

    const tie = await run(['summary', '--copilot', 'ab'], options)
    assert.deepEqual([tie.code, tie.stderr], [1, 'squad-observe: ab is the start of 2 sessions: ab12, ab1\n'])
    await assertFails(['summary', '--copilot', 'zz'], 1, /zz: no such file, nor a session in /, options)
  })

  test('is suggested when there are only Copilot sessions, and --all when they are of other repositories', async () => {
    const { cwd, home, options } = repository()
    const said = async (...args) => Object.values(await run(args, options)).join('')
    assert.match(await said('summary', '--copilot'), /no Copilot sessions in .*session-state/)
    session({ cwd: scratch() }).write({ home })
    assert.doesNotMatch(await said('summary'), /--copilot/)
    for (const command of ['summary', 'list']) assert.match(await said(command, '--copilot'), /add --all/)
    session({ id: 'ab12', cwd }).write({ home })
    for (const args of [['summary'], ['list'], ['summary', 'ab']])
      assert.match(await said(...args), /add --copilot/)
  })

  test('is wrong usage with cleanup or --dir, as --all is without it', async () => {
    const { options } = repository()
    for (const args of ['cleanup --copilot', 'list --copilot --dir logs', 'list --all']) {
      assert.equal((await run(args.split(' '), options)).code, 2, args)
    }
    assert.doesNotMatch((await run(['help', 'cleanup'])).stdout, /--copilot|--all/)
  })

  test("lists the figures of each session's summary, names a damaged one, and changes nothing", async () => {
    const { home, options } = repository()
    const dir = path.join(home, 'session-state')
    const files = copilotLogs.names.map((name) => copilotLogs.write(name, dir))
    files.push(new RuntimeLog().prompt().spawn('ripley', { credits: 2 }).write({ home, pid: process.pid }))
    project({ 'damaged/events.jsonl': 'no log\n' }, dir)
    const before = survey(home)

    const { stdout, stderr } = await run(['list', '--copilot', '--all', '--json'], options)
    const { batches } = JSON.parse(stdout)
    for (const file of files) {
      const { batchId, state, elapsedMs, totals, agents } = await summarize(file)
      const row = batches.find(({ logPath }) => logPath === file)
      assert.deepEqual([row.batchId, row.state, row.elapsedMs], [batchId, state, elapsedMs])
      assert.deepEqual([row.apiCalls, row.estimatedCost], [totals.apiCalls, totals.estimatedCost])
      assert.deepEqual(row.agentNames, [...new Set(pluck(agents, 'agentName'))])
    }
    assert.equal(batches.find(({ batchId }) => batchId === 'damaged').state, null)
    assert.match(stderr, /damaged.events\.jsonl/)
    await runJson(['summary', '--copilot', 'cli-team'], options)
    assert.deepEqual(survey(home), before)
    const cleanup = ['cleanup', '--dir', path.dirname(files[0]), '--delete-after', '0s']
    const { skipped } = await runJson(cleanup, options)
    assert.deepEqual(skipped, [{ file: 'events.jsonl', reason: 'foreign' }])
  })
})

describe("a copy of the runtime's log", () => {
  const figures = ({ state, elapsedMs, totals, agents, sessions, diagnostics, warnings }) => ({
    state,
    elapsedMs,
    totals,
    warnings,
    agents: agents.map((row) => [row.agentName, row.status, row.modelBreakdown, row.time]),
    sessions: sessions.map(({ sessionId, validation }) => [sessionId, validation]),
    causes: diagnostics.map(({ cause }) => cause),
  })

  async function copy(file, capture, options) {
    const output = path.join(scratch(), 'copy.jsonl')
    await runJson(['export', file, '--capture', capture, '-o', output], options)
    return output
  }

  test('gives the same figures under metadata capture, for every shape at once and twice over', async () => {
    const older = new RuntimeLog().prompt().delegate('ripley').turn().checkpoint(5).resume().prompt().turn()
    older.shutdown({ 'gpt-4.1': metric(1, 100, 10, 2) }, { credits: 7 })
    const lines = [...copilotLogs.names.flatMap(copilotLogs.lines), ...older.lines]
    const file = logFile([...lines, ...lines].join('\n'))
    const copied = await copy(file, 'metadata')
    assert.deepEqual(figures(await summarize(copied)), figures(await summarize(file)))
    assert.deepEqual(figures(await summarize(await copy(copied, 'metadata'))), figures(await summarize(file)))
  })

  test('of a killed session still reads as killed', async () => {
    const file = copilotLogs.write('cli-killed')
    assert.deepEqual(figures(await summarize(await copy(file, 'metadata'))), figures(await summarize(file)))
  })

  test("keeps the estimates made with its author's rates", async () => {
    const cwd = configured({ rates: { 'our-model': { input: 1, output: 2 } } })
    const log = new RuntimeLog().prompt().turn()
    log.shutdown({ 'our-model': metric(2, 3000, 1000) })
    assert.equal((await summarize(await copy(log.write(), 'metadata', { cwd }))).totals.estimatedCost, 5)
  })

  test('holds no secret', async () => {
    const log = new RuntimeLog().prompt(`Use ${TOKEN}`).tool('bash', { command: `login ${TOKEN}` })
    const text = fs.readFileSync(await copy(log.endTool().delegate(TOKEN).write(), 'standard'), 'utf8')
    assert.match(text, /login /)
    assert.ok(!text.includes(TOKEN))
  })
})
