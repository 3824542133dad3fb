'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { run, runJson } = require('../support/command.js')
const { Conversation, usd } = require('../support/conversation.js')
const { observe, scratch } = require('../support/observer.js')
const { RuntimeLog } = require('../support/runtime-log.js')

/** A session in which `work` is given a function that spawns a member. */
function session(work) {
  const log = new RuntimeLog().prompt()
  const lead = new Conversation(log).work(1)
  work((name, options) => new Conversation(log, name, options))
  lead.end()
  return log
}

function inHome(...logs) {
  const home = scratch()
  logs.forEach((log) => log.write({ home }))
  return { env: { COPILOT_HOME: home } }
}

const report = (...logs) => runJson(['report', '--copilot', '--all'], inHome(...logs))
const waste = async (work) => (await report(session(work))).waste

function assertFound(findings, expected) {
  const named = ([kind, agents]) => [kind, agents]
  assert.deepEqual(
    findings.map(({ kind, agents }) => [kind, agents]),
    expected.map(named),
  )
  for (const [index, [kind, , amount]] of expected.entries()) {
    assert.ok(
      Math.abs(findings[index].usd / amount - 1) < 0.02,
      `${kind}: ${findings[index].usd}, not ${amount}`,
    )
  }
}

/** What a result costs that one call is the first to carry, and that `later` calls read from the cache. */
const carried = (tokens, later) => usd(tokens, 'input') + later * usd(tokens, 'cache_read')

test('a healthy run has no findings', async () => {
  const findings = await waste((spawn) => {
    spawn('ana').read('README.md', 900).work(6).end()
    spawn('bo')
      .read('README.md', 900)
      .run('npm test', 'no', 1)
      .run('npm test', 'no', 1)
      .read('src/app.js', 4000)
      .end()
    // A large file that is needed once, and a review of a file that another member has read.
    spawn('di').read('src/parser.js', 6100).end()
    spawn('ed').read('src/app.js', 4000).end()
    // The same failure, with a real attempt between the runs.
    const fixer = spawn('cy')
    for (let round = 0; round < 5; round++) fixer.run('npm test', '1 failed', 1).work(1)
    fixer.end()
  })
  assert.deepEqual(findings, [])
})

test('a member that never hits the cache is charged the difference in rates for what it had sent', async () => {
  const findings = await waste((spawn) => spawn('ana', { caches: false }).work(4).end())
  const sent = [0, 1, 2, 3].reduce((sum, call) => sum + 8000 + call * 48, 0)
  assertFound(findings, [['cache_miss', ['ana'], usd(sent, 'input') - usd(sent, 'cache_read')]])
  assert.deepEqual([findings[0].calls, findings[0].costSource], [4, 'billed'])
})

test('a cache that has expired, and a model that has none, are no fault', async () => {
  const findings = await waste((spawn) => {
    spawn('ana')
      .work(2)
      .rest(20 * 60_000)
      .work(2)
      .end()
    spawn('bo', { model: 'llama-3', caches: false }).work(4).end()
  })
  assert.deepEqual(findings, [])
})

test('a loop costs the calls that asked for its step again', async () => {
  let member
  const findings = await waste((spawn) => {
    member = spawn('ana')
    for (let round = 0; round < 8; round++) member.run('sh seed.sh', 'no such table', 1)
    member.end()
  })
  assertFound(findings, [['loop', ['ana'], member.costs.slice(1, 8).reduce((sum, cost) => sum + cost)]])
  assert.match(findings[0].message, /ana ran `bash: sh seed.sh` 8 times/)
})

test('a large result costs each call that carried it, and a file that two members read is shared', async () => {
  const findings = await waste((spawn) => {
    spawn('ana').run('git log', 'line'.repeat(20_000)).work(5).end()
    spawn('bo').read('.squad/notes.md', 3000).work(6).end()
    spawn('cy')
      .work(1)
      .run('cd /home/dev/app && cat ./.squad/notes.md 2>/dev/null', 'word'.repeat(3000))
      .end()
  })
  assertFound(findings, [
    ['large_result', ['ana'], carried(20_000, 5)],
    ['shared_file', ['bo', 'cy'], carried(3000, 6) + carried(3000, 0)],
  ])
  assert.deepEqual(
    findings.map(({ subject }) => subject),
    ['bash: git log', '.squad/notes.md'],
  )
})

test('a cache is judged by provider, and one that is reported and priced needs no hit to be known', async () => {
  const findings = await waste((spawn) => {
    const reported = { model: 'claude-opus-4.5', caches: false, usage: { cacheDetailsReported: true } }
    spawn('ana', reported).work(4).end()
    spawn('bo', { caches: false, usage: { isByok: true } })
      .work(4)
      .end()
  })
  assert.deepEqual(
    findings.map(({ kind, agents }) => [kind, agents]),
    [['cache_miss', ['ana']]],
  )
})

test('a loop takes in the steps that succeed within it', async () => {
  let member
  const findings = await waste((spawn) => {
    member = spawn('ana')
    for (let round = 0; round < 3; round++) member.run('npm test', 'no', 1).run('cat err.log', 'boom')
    member.end()
  })
  assertFound(findings, [['loop', ['ana'], member.costs.slice(3, 6).reduce((sum, cost) => sum + cost)]])
  assert.match(findings[0].message, /`bash: npm test` 3 times/)
})

test('a step that fails twice is no loop, and its results are still large', async () => {
  const findings = await waste((spawn) => {
    const output = 'word'.repeat(20_000)
    spawn('ana').run('npm test', output, 1).run('npm test', output, 1).work(3).end()
  })
  assertFound(findings, [['large_result', ['ana'], carried(20_000, 4) + carried(20_000, 3)]])
})

test('a large result is still carried after the input shrinks a little, and a look into it is no sharing', async () => {
  const findings = await waste((spawn) => {
    spawn('ana').read('CHANGELOG.md', 20_000).work(1).shrink(100).work(9).end()
    spawn('bo').read('CHANGELOG.md', 2000).end()
  })
  assertFound(findings, [['large_result', ['ana'], carried(20_000, 10)]])
})

test('a file is the same from any folder of its repository', async () => {
  const logs = ['/home/dev/app', '/home/dev/app/web'].map((cwd, index) => {
    const log = new RuntimeLog({ repository: 'acme/app', cwd }).prompt()
    new Conversation(log, `member${index}`)
      .read('notes.md', 4000)
      .work(4 - index)
      .end()
    return log
  })
  const expected = carried(4000, 4) + carried(4000, 3)
  assertFound((await report(...logs)).waste, [['shared_file', ['member0', 'member1'], expected]])
})

test('no dollar is in two findings', async () => {
  const { waste: findings, total } = await report(
    session((spawn) => {
      for (const name of ['ana', 'bo']) {
        const member = spawn(name, { caches: false }).read('big.json', 90_000)
        for (let round = 0; round < 6; round++) member.run('false', 'x'.repeat(40_000), 1)
        member.work(2).end()
      }
    }),
  )
  const sum = findings.reduce((all, finding) => all + finding.usd, 0)
  assert.deepEqual(new Set(findings.map(({ kind }) => kind)), new Set(['loop', 'cache_miss', 'shared_file']))
  assert.ok(sum > total.estimatedCost * 0.8 && sum <= total.estimatedCost, `${sum} of ${total.estimatedCost}`)
})

test('the input is split into parts that add up', async () => {
  const { input, total } = await report(session((spawn) => spawn('ana').read('a.js', 1000).work(1).end()))
  const parts = Object.values(input).reduce((sum, tokens) => sum + tokens)
  assert.deepEqual([parts, input.toolDefinitions, input.unknown], [total.inputTokens, 5 * 5000, 0])
  assert.ok(Math.abs(input.systemPrompt - 5 * 3000) < 10 && Math.abs(input.toolResults - 2000) < 20)
})

for (const capture of ['standard', 'metadata']) {
  test(`an observer's log under ${capture} capture has the sizes from before text was trimmed`, async (t) => {
    const log = session((spawn) => {
      spawn('ana').run('git log', 'line'.repeat(20_000)).work(5).end()
      for (const name of ['bo', 'cy']) spawn(name).read('notes.md', 3000).work(3).end()
    })
    const { observer, dir } = observe(t, { capture })
    log.lines.forEach((line) => observer.record('squad', 's', JSON.parse(line)))
    await observer.close()
    const { waste: findings } = await runJson(['report', '--dir', dir])
    assertFound(findings, [
      ['large_result', ['ana'], carried(20_000, 5)],
      ['shared_file', ['bo', 'cy'], 2 * carried(3000, 3)],
    ])
    assert.equal(JSON.stringify(findings).includes('git log'), capture === 'standard')
  })
}

test('summary ends with the findings, and its Markdown quotes a command only with --content', async () => {
  const file = session((spawn) => spawn('ana').run('git log', 'line'.repeat(20_000)).work(5).end()).write()
  const printed = async (...flags) => (await run(['summary', file, ...flags])).stdout.split('Waste').at(-1)
  assert.match(
    await printed(),
    /\$0\.060\d {2}ana got 20,0\d\d tokens from `bash: git log`, and 6 calls carried/,
  )
  assert.match(await printed('--markdown'), /tokens from one tool call/)
  assert.match(await printed('--markdown', '--content'), /git log/)
})

test('a finding at list prices is marked as an estimate', async () => {
  const log = session((spawn) => spawn('ana').run('git log', 'line'.repeat(20_000)).work(5).end())
  log.lines = log.lines.map((line) => line.replace(/"copilotUsage":.*\]\}/, '"providerType":"openai"'))
  const { stdout } = await run(['report', '--copilot', '--all'], inHome(log))
  assert.match(stdout, /Waste\n {2}~\$0\.090\d {2}ana got/)
})

test('a loop on a file that is not there is named by its command', async () => {
  const [loop] = await waste((spawn) => {
    const dallas = spawn('dallas')
    for (let count = 0; count < 5; count++) dallas.run('cat missing.txt', 'No such file', 1)
    dallas.end()
  })
  assert.match(loop.message, /^dallas ran `bash: cat missing.txt` 5 times/)
})
