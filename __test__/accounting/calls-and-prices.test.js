'use strict'

// Everything that is paid for counts once, at the price of the model that answered.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { assertEveryWay, billed, call, work } = require('../support/every-way.js')
const { logFile } = require('../support/logs.js')
const { RuntimeLog, metric } = require('../support/runtime-log.js')

const spend = ({ totals }) => [totals.apiCalls, totals.estimatedCost, totals.costSource]
const cost = ({ totals }) => totals.estimatedCost
const compaction = (compactionTokensUsed) => ['session.compaction_complete', { compactionTokensUsed }]
/** A shutdown whose totals have one `call()`, and a bill of `credits`. */
const shutdown = (credits) => [
  'session.shutdown',
  { modelMetrics: { 'gpt-4.1': metric(1, 1000, 100) }, ...billed(credits) },
]
const checked = (summary) => [...spend(summary), summary.sessions[0].validation.status]

const response = (id, credits, input = 1000) => [
  'model.model_call_success',
  {
    modelCall: { model: 'gpt-4.1', api_id: id },
    responseUsage: { prompt_tokens: input, completion_tokens: 100 },
    copilotUsage: { total_nano_aiu: credits * 1e9 },
  },
]

// A side call is one that the runtime makes for itself, such as the approval judge's. It has no usage event.
describe('a side call', () => {
  const ordinary = call({ credits: 10, apiCallId: 'a' })
  for (const [when, events] of Object.entries({
    'though its response comes twice': [ordinary, response('judge', 5), response('judge', 5)],
    'after an ordinary call': [ordinary, response('a', 10), response('judge', 5)],
    "before an ordinary call's usage": [response('judge', 5), ordinary, response('a', 10)],
    'beside a response that precedes its usage': [response('a', 10), response('judge', 5), ordinary],
  })) {
    test(`counts once ${when}, and is no mismatch`, (t) => {
      const all = [...work(...events), shutdown(10)]
      return assertEveryWay(t, all, checked, [2, 0.15, 'billed', 'match'])
    })
  }

  test('is not the response of a call that was under way when lines were lost', async () => {
    const [type, data] = response('a', 10)
    const ordinaryResponse = [type, { ...data, modelCall: { ...data.modelCall, initiator: 'user' } }]
    const charge = {
      model: 'gpt-4.1',
      compaction: false,
      tally: { calls: 1, money: [1e10, null, null, null] },
    }
    const gap = ['observe.gap', { events: 1, usage: [{ agent: 'Ripley', session: 's1', ...charge }] }]
    assert.equal(cost(await summarize(logFile(work(gap, ordinaryResponse)))), 0.1)
  })

  test('counts while the agent is idle, and leaves it idle', (t) => {
    const pick = (summary) => [cost(summary), summary.agents[0].status]
    return assertEveryWay(t, [...work(ordinary), response('query', 5)], pick, [0.15, 'completed'])
  })

  test("counts in the runtime's own log", async () => {
    const log = new RuntimeLog()
      .prompt()
      .answer({ credits: 10 })
      .addEvent(response('judge', 5, 250))
    assert.deepEqual(spend(await summarize(log.add('assistant.turn_end').write())), [2, 0.15, 'billed'])
  })

  test("is not taken for a compaction's response", (t) => {
    const end = compaction({
      model: 'gpt-4.1',
      inputTokens: 7000,
      outputTokens: 100,
      copilotUsage: billed(7),
    })
    const events = [['session.compaction_start'], response('judge', 5), response('c', 7, 7000), end]
    return assertEveryWay(t, events, spend, [2, 0.12, 'billed'])
  })
})

describe('a metered tool', () => {
  const toolUsage = { requestId: 'r1', model: 'painter', copilotUsage: billed(40) }
  const end = ['tool.execution_complete', { toolCallId: 't', success: true, toolUsage }]

  test('counts once by its request, and is no mismatch', (t) => {
    const events = [...work(call({ credits: 1 }), end, end), shutdown(41)]
    return assertEveryWay(t, events, checked, [2, 0.41, 'billed', 'match'])
  })

  test('is not taken from the totals again', async () => {
    const log = new RuntimeLog().prompt().tool('paint', {}).addEvent(end).add('assistant.turn_end').turn()
    log.shutdown({ 'gpt-4.1': metric(2, 2000, 200, 2) }, { credits: 42 })
    assert.deepEqual(spend(await summarize(log.write())), [3, 0.42, 'billed'])
  })
})

describe('a compaction', () => {
  test('of three requests is three calls, and a lower bound if only some were billed', (t) => {
    const used = { model: 'gpt-5.4', inputTokens: 300_000, outputTokens: 100, requestCount: 3 }
    const events = [compaction({ ...used, aiCreditsStatus: 'partial', copilotUsage: billed(1) })]
    return assertEveryWay(t, events, spend, [3, 0.01, 'partial'])
  })

  test("in its older shape has its tokens, at the price of the session's model", (t) => {
    const start = ['session.start', { selectedModel: 'claude-sonnet-4.6' }]
    const events = [start, compaction({ input: 100_000, output: 2000, cachedInput: 0 })]
    const pick = (summary) => [summary.totals.inputTokens, cost(summary)]
    return assertEveryWay(t, events, pick, [100_000, 0.33])
  })
})

describe('the price follows the model that answered', () => {
  const own = (model, more) => call({ model, isByok: true, ...more })
  const hour = { inputTokens: 10_000, outputTokens: 0, cacheWriteTokens: 10_000, cacheTtlSeconds: 3600 }
  const thinks = { inputTokens: 400, outputTokens: 90 }
  for (const [what, events, expected] of [
    ['behind a gateway', [own('anthropic/claude-sonnet-4.5'), own('openai/gpt-5.4')], 0.0085],
    ['behind two gateways', [own('openrouter/anthropic/claude-sonnet-4.5')], 0.0045],
    ['on Bedrock', [own('global.anthropic.claude-sonnet-4-5-20250929-v1:0')], 0.0045],
    ['in one region of Bedrock', [own('bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0')], 0.00495],
    ["under Google's name", [own('models/gemini-2.5-pro')], 0.00225],
    ['under the name of a deployment', [['session.start', { selectedModel: 'gpt-5.4' }], own('blue')], 0.004],
    ['with reasoning beside the output', [own('grok-4', { ...thinks, reasoningTokens: 2000 })], 0.03255],
    ['with little reasoning beside it', [own('grok-4', { ...thinks, reasoningTokens: 10 })], 0.0027],
    [
      'with reasoning inside it',
      [own('grok-4', { ...thinks, reasoningTokens: 10, apiEndpoint: '/responses' })],
      0.00255,
    ],
    [
      'with cache writes for five minutes',
      [own('claude-sonnet-4.5', { ...hour, cacheTtlSeconds: 300 })],
      0.0375,
    ],
    ['with cache writes for an hour', [own('claude-sonnet-4.5', hour)], 0.06],
    ['with cache writes for an hour behind a gateway', [own('anthropic/claude-sonnet-4.5', hour)], 0.06],
    [
      'behind a gateway on this machine',
      [own('gpt-5.4', { byokKind: 'local_user', modelProvider: 'other' })],
      0.004,
    ],
    ['on a local runner, which has no list price', [own('deepseek-r1', { modelProvider: 'ollama' })], null],
    ['under a local name, which has no list price', [own('deepseek-r1:8b')], null],
  ]) {
    test(what, (t) => assertEveryWay(t, events, cost, expected))
  }

  test('on a local runner, where your own rates name it', (t) =>
    assertEveryWay(t, [own('qwen3:8b')], cost, 0.0011, {
      rates: { 'qwen3:8b': { input: 0.001, output: 0.001 } },
    }))

  test("under the name of a deployment, even when a pattern masks the session's model", (t) => {
    const events = [['session.start', { selectedModel: 'gpt-5.4' }], own('blue')]
    return assertEveryWay(t, events, cost, 0.004, { redact: ['gpt-5'] })
  })

  test('reasoning beside the output is in our count of it, and no mismatch', (t) => {
    const events = [
      own('grok-4', { ...thinks, reasoningTokens: 2000 }),
      ['session.shutdown', { modelMetrics: { 'grok-4': metric(1, 400, 90) } }],
    ]
    const pick = ({ totals, sessions }) => [totals.outputTokens, sessions[0].validation.status]
    return assertEveryWay(t, events, pick, [2090, 'match'])
  })

  test('under `auto`, each model has the credits of its own answers', async () => {
    const log = new RuntimeLog().add('session.model_change', { newModel: 'auto' })
    log.add('session.auto_mode_resolved', { chosenModel: 'gpt-5-mini' }).prompt().turn().checkpoint(2)
    log
      .prompt()
      .turn({ message: { model: 'claude-haiku-4.5' } })
      .checkpoint(30)
    const { modelBreakdown } = (await summarize(log.write())).totals
    const rows = Object.entries(modelBreakdown).map(([model, row]) => [model, row.calls, row.cost])
    assert.deepEqual(rows, [
      ['claude-haiku-4.5', 1, 0.28],
      ['gpt-5-mini', 1, 0.02],
    ])
  })
})

describe('credits that no call accounts for', () => {
  const warned = (summary) => [...spend(summary), summary.warnings.map(({ code }) => code)]
  const paid = call({ credits: 1 })

  test('in an unknown event make the cost a lower bound, with one warning', (t) => {
    const unknown = ['session.new_service', { bill: { copilotUsage: billed(9) } }, { ephemeral: true }]
    const events = work(paid, unknown, unknown)
    return assertEveryWay(t, events, warned, [1, 0.01, 'partial', ['usage_not_understood']])
  })

  test('are never "nothing spent"', (t) =>
    assertEveryWay(t, [['session.new_service', { aiCredits: 2 }]], spend, [0, 0, 'partial']))

  test('are not seen in text, in a limit, or in a zero', (t) => {
    const data = { text: '{"totalNanoAiu": 5}', maxAiCredits: 30, totalNanoAiu: 0 }
    return assertEveryWay(t, work(paid, ['session.new_service', data]), warned, [1, 0.01, 'billed', []])
  })

  for (const [credits, source] of [
    [1, 'billed'],
    [5, 'partial'],
  ]) {
    test(`a subtotal of ${credits} after a call of 1 leaves the cost ${source}`, (t) =>
      assertEveryWay(t, work(paid, ['session.fusion_completed', billed(credits)]), spend, [1, 0.01, source]))
  }

  test('in a checkpoint are kept, as a lower bound', (t) => {
    const events = [['session.start'], ...work(paid), ['session.usage_checkpoint', billed(5)]]
    return assertEveryWay(t, events, spend, [1, 0.05, 'partial'])
  })

  test('are the cost where the calls were only estimated', (t) => {
    const events = [['session.start'], ...work(call()), shutdown(5)]
    return assertEveryWay(t, events, checked, [1, 0.05, 'mixed', 'incomplete'])
  })

  test("are none where a checkpoint comes before a call's usage", (t) => {
    const events = [['session.start'], ...work(['session.usage_checkpoint', billed(1)], paid)]
    return assertEveryWay(t, events, spend, [1, 0.01, 'billed'])
  })

  test("in the runtime's bill are a mismatch, and make ours a lower bound", (t) => {
    const events = [...work(paid), shutdown(5)]
    const pick = (summary) => [checked(summary), summary.sessions[0].validation.differences]
    const difference = { model: 'all models', field: 'nanoCredits', observed: 1e9, reported: 5e9 }
    return assertEveryWay(t, events, pick, [[1, 0.01, 'partial', 'mismatch'], [difference]])
  })
})

test('an answer with no turn and no usage is a call of unknown cost', (t) => {
  const events = [['user.message'], ['assistant.message', { outputTokens: 500 }], ['session.idle']]
  const pick = (summary) => [...spend(summary), summary.totals.outputTokens]
  return assertEveryWay(t, events, pick, [1, null, 'unavailable', 500])
})

test('an estimated call casts no doubt on a prompt that was billed in full', (t) => {
  const pick = ({ costliestPrompts }) => costliestPrompts.map(({ costSource }) => costSource)
  return assertEveryWay(t, [...work(call({ credits: 5 })), ...work(call())], pick, ['billed', 'estimated'])
})
