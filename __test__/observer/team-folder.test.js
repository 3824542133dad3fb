'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { runJson } = require('../support/command.js')
const { gitRepository, project, runIn } = require('../support/project.js')
const { pluck } = require('../support/values.js')

const limit = (perBatchUsd) => ({ observe: { budget: { perBatchUsd } } })
const REPOSITORY = { 'main/.git/': '' }
const LINKED = { 'main/.git/worktrees/side/': '', 'side/.git': 'gitdir: ../main/.git/worktrees/side\n' }

describe('the team is found as Squad finds it', { concurrency: 2 }, () => {
  // Each case has the files, the working folder, the team's folder that must be found, and its budget in dollars.
  const cases = {
    'in a subfolder': [
      { ...REPOSITORY, 'main/.squad/config.json': limit(1), 'main/app/.squad/config.json': limit(2) },
      'main/app/src',
      'main/app/.squad',
      2,
    ],
    "in a subfolder, under the repository's settings when it has none": [
      { ...REPOSITORY, 'main/.squad/config.json': limit(1), 'main/app/.squad/': '' },
      'main/app',
      'main/app/.squad',
      1,
    ],
    'under its older name': [
      { ...REPOSITORY, 'main/.ai-team/config.json': limit(3) },
      'main',
      'main/.ai-team',
      3,
    ],
    'in the main checkout of a linked worktree': [
      { ...LINKED, 'main/.squad/config.json': limit(4) },
      'side/src',
      'main/.squad',
      4,
    ],
    'in a linked worktree that has its own': [
      { ...LINKED, 'main/.squad/config.json': limit(4), 'side/.squad/config.json': limit(5) },
      'side',
      'side/.squad',
      5,
    ],
    'above a folder outside git': [{ 'a/.squad/config.json': limit(6) }, 'a/b/c', 'a/.squad', 6],
    'never above the repository': [
      { ...REPOSITORY, '.squad/config.json': limit(7) },
      'main/src',
      'main/.squad',
    ],
  }
  for (const [where, [files, cwd, team, dollars]] of Object.entries(cases)) {
    test(where, async () => {
      const root = project({ ...files, [`${cwd}/`]: '' })
      const teams = () =>
        fs.readdirSync(root, { recursive: true }).filter((name) => /\.(squad|ai-team)$/.test(name))
      const expected = new Set([...teams(), path.normalize(team)])
      // The folders that the first run makes must not change what the second finds.
      for (const batchId of ['first', 'second']) {
        const { logPath, budgets, heard } = await runIn(path.join(root, cwd), { batchId })
        assert.deepEqual(
          [path.dirname(logPath), budgets[0]?.limit, heard],
          [path.join(root, team, 'logs'), dollars, []],
        )
      }
      assert.deepEqual(new Set(teams()), expected)
      assert.equal((await runJson(['summary'], { cwd: path.join(root, cwd) })).batchId, 'second')
    })
  }

  test('in a worktree that git itself has linked, and git sees no log', async () => {
    const root = project({ 'main/readme': '' })
    const { git } = gitRepository(path.join(root, 'main'))
    git('worktree', 'add', '../side')
    fs.mkdirSync(path.join(root, 'main/.ai-team/logs'), { recursive: true })
    const { logPath } = await runIn(path.join(root, 'side'))
    assert.equal(path.dirname(logPath), path.join(root, 'main/.ai-team/logs'))
    assert.equal(git('status', '--short'), '?? readme\n')
  })
})

describe('a batch at the top of the worktree, where release 0.1 put it', { concurrency: 2 }, () => {
  const cases = {
    'of a linked worktree': [{ ...LINKED, 'main/.squad/config.json': limit(0.005) }, 'side', 'side'],
    'beside `.ai-team`': [{ ...REPOSITORY, 'main/.ai-team/config.json': limit(0.005) }, 'main', 'main'],
    'above a team in a subfolder': [
      { ...REPOSITORY, 'main/app/.squad/config.json': limit(0.005) },
      'main/app',
      'main',
    ],
  }
  for (const [where, [files, at, top]] of Object.entries(cases)) {
    test(`${where} is read, listed, archived and reopened with its spend`, async () => {
      const root = project(files)
      const [cwd, dir] = [path.join(root, at), path.join(root, top, '.squad', 'logs')]
      const old = await runIn(cwd, { dir, batchId: 'old' })
      const command = (...args) => runJson(args, { cwd })
      const listed = async () => (await command('list')).batches.map(({ batchId }) => batchId)
      assert.equal((await command('summary')).logPath, old.logPath)
      assert.deepEqual((await command('cleanup', '--compress-after', '0s')).errors, [])
      assert.ok(fs.existsSync(`${old.logPath}.zst`))

      const next = await runIn(cwd, { batchId: 'new' })
      assert.notEqual(path.dirname(next.logPath), dir)
      assert.deepEqual(pluck(next.heard, 'code'), at === top ? ['team_hidden'] : [])
      assert.deepEqual(await listed(), ['new', 'old'])
      assert.equal((await command('summary', 'old')).totals.apiCalls, 1)

      const { logPath, budgets } = await runIn(cwd, { batchId: 'old' })
      assert.deepEqual([logPath, budgets[0].spent, budgets[0].level], [old.logPath, 0.0056, 'exceeded'])
      await command('cleanup', '--delete-after', '0s', '--summaries')
      assert.deepEqual([await listed(), fs.readdirSync(dir)], [[], ['.gitignore']])
    })
  }

  test("is left to another team that has one of the same name as this team's", async () => {
    const root = project({ ...REPOSITORY, 'main/.squad/team.md': '', 'main/app/.squad/team.md': '' })
    const calls = async (cwd) => (await runIn(path.join(root, cwd), { batchId: 'nightly' })).totals.apiCalls
    assert.deepEqual([await calls('main/app'), await calls('main'), await calls('main/app')], [1, 1, 2])
    assert.equal(await calls('main'), 2)
  })
})
