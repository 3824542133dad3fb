'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, test } = require('node:test')
const { readLog } = require('../support/observer.js')
const { configured, project, runIn } = require('../support/project.js')

const header = ({ logPath }) => readLog(logPath)[0].data
const problems = ({ heard }) =>
  heard.filter(({ code }) => code === 'bad_config').map(({ message }) => message)
const OURS = { model: 'ours' }

describe('the config file', { concurrency: 2 }, () => {
  test('may have comments and trailing commas', async () => {
    const text = `// The team's settings.
      { "observe": { "capture": "metadata", /* for now */ "redact": ["Rip//ley",], "budget": { "perBatchUsd": 3, }, }, }`
    const summary = await runIn(project({ '.squad/config.json': text }), {}, [['Rip//ley', {}]])
    assert.deepEqual([header(summary).capture, summary.budgets[0].limit, summary.heard], ['metadata', 3, []])
    assert.match(summary.agents[0].agentName, /^\[redacted\]/)
  })

  test('loses only the key that is wrong, however deep', async () => {
    const cwd = configured({
      budget: {
        perAgentUSD: 1,
        perBatchUsd: 9,
        warnAt: 80,
        action: 'abort',
        agents: { Ripley: { perAgentUsd: 2, perAgentTokens: '5k' }, Dallas: 5 },
      },
      rates: { 'a.b': { input: 'free', output: 1 }, ours: { input: 0.01, output: 0.1, cached: 0 } },
      redact: [7, '(', 'Kane'],
      retention: { compressAfter: 3 },
    })
    const summary = await runIn(cwd, {}, [
      ['Ripley', OURS],
      ['Kane', OURS],
    ])
    assert.deepEqual(
      summary.budgets.map(({ agentName, limit, action, spent }) => [agentName, limit, action, spent]),
      [
        [null, 9, 'abort', 0.04],
        ['Ripley', 2, 'abort', 0.02],
      ],
    )
    assert.doesNotMatch(fs.readFileSync(summary.logPath, 'utf8'), /Kane/)
    assert.deepEqual(
      problems(summary)
        .map((message) => message.match(/config\.json: under `observe`, `(.*?)` is ignored/)[1])
        .toSorted(),
      [
        'budget.agents.Dallas',
        'budget.agents.Ripley.perAgentTokens',
        'budget.perAgentUSD',
        'budget.warnAt',
        'rates.a.b',
        'rates.a.b.input',
        'rates.ours.cached',
        'redact[0]',
        'redact[1]',
        'retention.compressAfter',
      ],
    )
  })

  test('may give one pattern without a list around it', async () => {
    const summary = await runIn(configured({ redact: 'Ripley' }))
    assert.deepEqual([summary.heard, JSON.stringify(summary).includes('Ripley')], [[], false])
  })

  const unreadable = {
    'is cut short': { '.squad/config.json': '{ "observe": { "capture": "meta' },
    'holds a merge conflict': {
      '.squad/config.json': '{\n<<<<<<< HEAD\n"observe": {}\n=======\n>>>>>>> b\n}',
    },
    'is a folder': { '.squad/config.json/': '' },
    'is a list': { '.squad/config.json': [] },
    'has no object under `observe`': { '.squad/config.json': { observe: 'metadata' } },
    'is nested without end': { '.squad/config.json': '['.repeat(500_000) },
    'is nothing but mistakes': {
      '.squad/config.json': { observe: { rates: { ...Array.from({ length: 5000 }, () => 1) } } },
    },
  }
  for (const [how, files] of Object.entries(unreadable)) {
    test(`means \`metadata\` capture when it ${how}, and the log says why without a path`, async () => {
      const cwd = project(files)
      const summary = await runIn(cwd)
      assert.deepEqual([header(summary).capture, problems(summary).length], ['metadata', 1])
      assert.match(summary.warnings[0].message, /^config\.json: .*not in force/)
      assert.equal(fs.readFileSync(summary.logPath, 'utf8').includes(cwd), false)
    })
  }

  test('may be empty, or have only the keys of Squad', async () => {
    for (const content of ['', '// nothing yet', { version: 1, teamRoot: '.' }]) {
      const summary = await runIn(project({ '.squad/config.json': content }))
      assert.deepEqual([header(summary).capture, summary.heard], ['standard', []])
    }
  })
})

describe("the config file tightens the host's limits, and never lifts them", { concurrency: 2 }, () => {
  const ripley = (limits) => ({ agents: { Ripley: limits } })
  const HOST = { perAgentUsd: 2, action: 'abort' }
  // Each case has the budget of the options, that of the file, and what then holds for Ripley: the limit in dollars,
  // the limit in tokens, `warnAt` and the action.
  const cases = [
    [HOST, ripley({ perAgentUsd: 100, action: 'warn', warnAt: 1 }), [2, null, 0.8, 'abort']],
    [HOST, { perAgentUsd: 100, action: 'warn', warnAt: 1 }, [2, null, 0.8, 'abort']],
    [HOST, false, [2, null, 0.8, 'abort']],
    [HOST, ripley({ perAgentUsd: 1, perAgentTokens: 5000, warnAt: 0.5 }), [1, 5000, 0.5, 'abort']],
    [{ perAgentUsd: 2, warnAt: 0.9 }, { perAgentUsd: 1, action: 'abort' }, [1, null, 0.9, 'abort']],
    [{ perAgentTokens: 5000 }, ripley({ perAgentTokens: 9000 }), [null, 5000, 0.8, 'warn']],
    [{ ...HOST, ...ripley({ perAgentUsd: 5 }) }, ripley({ perAgentUsd: 9 }), [5, null, 0.8, 'abort']],
    [{ ...HOST, ...ripley({ perAgentUsd: 5 }) }, { perAgentUsd: 3 }, [3, null, 0.8, 'abort']],
    [
      { action: 'abort' },
      { perAgentUsd: 3, warnAt: 1, ...ripley({ action: 'warn' }) },
      [3, null, 1, 'abort'],
    ],
    [undefined, { ...HOST, ...ripley({ perAgentUsd: 9, action: 'warn' }) }, [9, null, 0.8, 'warn']],
  ]
  for (const [budget, fromFile, expected] of cases) {
    test(`with the option ${JSON.stringify(budget)} and ${JSON.stringify(fromFile)} in the file`, async () => {
      const { agent, agents } = header(await runIn(configured({ budget: fromFile }), { budget })).budget
      assert.deepEqual(Object.values(agents.Ripley ?? agent), expected)
    })
  }

  test('even where it sets prices', async () => {
    const cost = async (observe, options, data = {}) =>
      (await runIn(configured(observe), options, [['Ripley', data]])).totals.estimatedCost
    const rates = (input, model = 'gpt-4.1') => ({ rates: { [model]: { input, output: 0 } } })
    const limited = { budget: { perBatchUsd: 5 } }
    assert.equal(await cost(rates(0), limited), 0.0028)
    assert.equal(await cost({ sdkCostIsUsd: true }, { ...limited, ...rates(2) }, { cost: 0.33 }), 2)
    assert.equal(await cost(rates(1), limited), 1)
    assert.equal(await cost(rates(1, 'ours'), limited, OURS), 1)
    assert.equal(await cost(rates(1), { ...limited, ...rates(0.001) }), 0.001)
    assert.equal(await cost({ ...rates(0.001), ...limited }, {}), 0.001)
  })
})
