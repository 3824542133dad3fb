'use strict'

// What a report keeps of closed logs for the next one, which must never differ from a report without it.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { claudeHome } = require('../support/claude.js')
const { runJson } = require('../support/command.js')
const { Conversation } = require('../support/conversation.js')
const { needs } = require('../support/needs.js')
const { scratch } = require('../support/observer.js')
const { copilotLogs, recordings } = require('../support/recordings.js')
const { RuntimeLog } = require('../support/runtime-log.js')

const LONG_AGO = new Date('2026-01-01T00:00:00Z')

function filesIn(folder) {
  const paths = fs.readdirSync(folder, { recursive: true }).map((name) => path.join(folder, name))
  return paths.filter((file) => fs.statSync(file).isFile())
}

/** Reports on the runtimes' folder `home`, and on the batches in it, with a cache folder of their own. */
class Reports {
  cache = scratch()
  cwd = scratch()

  constructor(home = scratch(), env = {}) {
    Object.assign(this, { home, env })
  }

  #run(cache) {
    const args = ['report', '--copilot', '--claude', '--all', '--dir', this.home]
    const folders = { XDG_CACHE_HOME: cache, LOCALAPPDATA: cache }
    const env = { COPILOT_HOME: this.home, CLAUDE_CONFIG_DIR: this.home, ...folders, ...this.env }
    return runJson([...args, '--by', 'day,agent,model,branch,repository,session'], { cwd: this.cwd, env })
  }

  /** A file that has only just been written is never kept. */
  settle() {
    const isNew = (file) => fs.statSync(file).mtimeMs > LONG_AGO.getTime()
    for (const file of filesIn(this.home).filter(isNew)) fs.utimesSync(file, LONG_AGO, LONG_AGO)
    return this
  }

  /** The next report, which must equal one without a cache. */
  async next() {
    const [report, fresh] = await Promise.all([this.#run(this.cache), this.#run(scratch())])
    assert.deepEqual(report, fresh)
    return report
  }

  async cents() {
    return Math.round((await this.next()).total.estimatedCost * 100)
  }

  /** The cache is written again whenever a log that it can hold had to be read. */
  async assertRemembered() {
    await this.settle().next()
    const kept = filesIn(this.cache)
    assert.notDeepEqual(kept, [])
    kept.forEach((file) => fs.utimesSync(file, LONG_AGO, LONG_AGO))
    const report = await this.next()
    for (const file of kept) assert.deepEqual(fs.statSync(file).mtime, LONG_AGO)
    return report
  }
}

async function afterOneReport(...logs) {
  const reports = new Reports()
  logs.forEach((log) => log.write(reports))
  await reports.assertRemembered()
  return reports
}

const spending = (credits) => new RuntimeLog().prompt().turn({ credits })

describe('a second report is the same, and adds nothing to the cache', () => {
  test("on recorded batches and Copilot's logs", async () => {
    const reports = new Reports()
    recordings.names.forEach((name) => recordings.write(name, reports.home))
    copilotLogs.names.forEach((name) => copilotLogs.write(name, path.join(reports.home, 'session-state')))
    await reports.assertRemembered()
  })

  for (const name of ['build', 'compaction', 'killed', 'resume', 'subagents']) {
    test(`on Claude's ${name}`, () => new Reports(claudeHome(name).home).assertRemembered())
  }
})

test('the cache holds no prompt, command or path, and findings still quote them', async () => {
  const log = new RuntimeLog().prompt('Mend the cart')
  const lead = new Conversation(log).read('docs/giant.md', 20_000)
  for (let run = 0; run < 6; run++) lead.run('sh migrate.sh', 'no such table', 1)
  lead.end()
  const reports = await afterOneReport(log)
  const subjects = (await reports.next()).waste.map(({ subject }) => subject)
  assert.deepEqual(subjects.toSorted(), ['bash: sh migrate.sh', 'docs/giant.md'])
  const kept = filesIn(reports.cache).map((file) => fs.readFileSync(file, 'latin1'))
  assert.match(kept.join(), /squad/)
  assert.doesNotMatch(kept.join(), /cart|giant|migrate|such table|home.dev/)
})

describe('what was kept is not believed', () => {
  test('once the log has grown', async () => {
    const log = spending(5)
    const reports = await afterOneReport(log)
    log.turn({ credits: 7 }).write(reports)
    assert.equal(await reports.cents(), 12)
  })

  // Windows keeps no time of a file's last change beside the one that can be set.
  test('once it has changed, at the same size and time', { skip: process.platform === 'win32' }, async () => {
    const log = spending(5)
    const reports = await afterOneReport(log)
    fs.writeFileSync(log.write(reports), log.text.replace('5000000000', '8000000000'))
    assert.equal(await reports.settle().cents(), 8)
  })

  test("once a sub-agent's file has changed", async () => {
    const reports = new Reports(claudeHome('subagents').home)
    const before = await reports.assertRemembered()
    fs.rmSync(filesIn(reports.home).find((file) => /agent-\w+\.jsonl$/.test(file)))
    assert.notDeepEqual((await reports.next()).rows, before.rows)
  })

  test("once the notes beside a sub-agent's file have changed", async () => {
    const reports = new Reports(claudeHome('subagents').home)
    const before = await reports.assertRemembered()
    for (const file of filesIn(reports.home)) if (file.endsWith('.meta.json')) fs.rmSync(file)
    assert.notDeepEqual((await reports.next()).rows, before.rows)
  })

  test('once a part of a quoted command has become a secret', async () => {
    const log = new RuntimeLog().prompt()
    const lead = new Conversation(log)
    for (let run = 0; run < 6; run++) lead.run('connect Xk29fjq81mZ', 'refused', 1)
    const reports = await afterOneReport(lead.end().log)
    reports.env = { DB_PASSWORD: 'Xk29fjq81mZ' }
    assert.equal((await reports.next()).waste[0].subject, 'bash: connect [redacted]')
  })

  test("once a fork's parent has gone", async () => {
    const parent = spending(5)
    const reports = await afterOneReport(spending(100), parent.fork().prompt().turn({ credits: 2 }), parent)
    fs.rmSync(parent.write(reports))
    assert.equal(await reports.cents(), 107)
  })

  test("once the CLI's database has another call of the session", needs('sqlite3', '-version'), async () => {
    const [log, reports] = [spending(5), new Reports()]
    const execute = (input) =>
      execFileSync('sqlite3', [path.join(reports.home, 'session-store.db')], { input })
    const add = (credits) =>
      execute(`INSERT INTO assistant_usage_events VALUES ('${log.id}', '${new Date(log.at).toISOString()}',
        'gpt-4.1', 1000, 100, ${credits}e9, NULL, NULL, NULL, 0, 0, 0, 0);`)
    execute(`CREATE TABLE assistant_usage_events (session_id, created_at, model, input_tokens, output_tokens,
      total_nano_aiu, agent_id, parent_tool_call_id, initiator, cache_read_tokens, cache_write_tokens,
      reasoning_tokens, duration_ms);`)
    add(5)
    log.add('session.snapshot_rewind').write(reports)
    await reports.assertRemembered()
    add(3)
    assert.equal(await reports.cents(), 8)
  })

  test('once the prices have changed', async () => {
    const reports = await afterOneReport(new RuntimeLog().prompt().turn().shutdownAfter(1))
    fs.mkdirSync(path.join(reports.cwd, '.squad'))
    const observe = { rates: { 'gpt-4.1': { input: 1, output: 10 } } }
    fs.writeFileSync(path.join(reports.cwd, '.squad', 'config.json'), JSON.stringify({ observe }))
    assert.equal(await reports.cents(), 200)
  })

  test('once a name has become a secret, and a masked name is not kept', async () => {
    const name = 'Xk29fjq81mZ'
    const withMember = () => new RuntimeLog().prompt().delegate(name, { credits: 1 })
    const reports = await afterOneReport(withMember())
    const env = { COPILOT_HOME: reports.home, XDG_CACHE_HOME: reports.cache, LOCALAPPDATA: reports.cache }
    const agents = async () => {
      const args = ['report', '--copilot', '--all', '--by', 'agent']
      const { rows } = await runJson(args, { env: { ...env, DB_PASSWORD: name } })
      return rows.map(({ agent }) => agent.replace(/#.*/, '')).toSorted()
    }
    assert.deepEqual(await agents(), ['[redacted]', 'squad'])
    for (const file of filesIn(reports.cache)) assert.ok(!fs.readFileSync(file, 'latin1').includes(name))
    withMember().write(reports)
    assert.deepEqual(await agents(), ['[redacted]', 'squad'])
  })

  test('once the cache is damaged', async () => {
    const reports = await afterOneReport(spending(5))
    for (const file of filesIn(reports.cache)) {
      fs.writeFileSync(file, fs.readFileSync(file, 'latin1').replace('squad', 'squat'), 'latin1')
    }
    assert.equal(await reports.cents(), 5)
  })
})

test('a cache folder that cannot be written costs only time', async () => {
  const reports = new Reports()
  spending(5).write(reports)
  fs.writeFileSync(path.join(reports.cache, 'squad-observe'), '')
  assert.equal(await reports.settle().cents(), 5)
})
