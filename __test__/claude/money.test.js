'use strict'

const assert = require('node:assert/strict')
const { generateKeyPairSync } = require('node:crypto')
const fs = require('node:fs')
const { test } = require('node:test')
const { MODEL, apiMessage, sdk } = require('../support/claude.js')
const { assertFails } = require('../support/command.js')
const { closeAndReread, observe } = require('../support/observer.js')
const { TOKEN, TOKEN_BODY } = require('../support/secrets.js')
const { pluck } = require('../support/values.js')

const text = [{ type: 'text', text: 'Done.' }]

async function totalsOf(t, messages, options) {
  const { observer, record } = observe(t, options)
  record(...messages)
  return (await closeAndReread(observer)).totals
}

const cost = ({ estimatedCost, costSource }) => [estimatedCost, costSource]

test('the cost is partial until the totals come', async (t) => {
  const { observer, record } = observe(t)
  record(sdk.init(), sdk.answer())
  await observer.flush()
  assert.deepEqual(cost(observer.snapshot().totals), [0.003015, 'partial'])
  record(sdk.result())
  await observer.flush()
  assert.deepEqual(cost(observer.snapshot().totals), [0.0045, 'estimated'])
})

test('cache writes of an hour and web searches have their own prices', async (t) => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 100,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 3000,
    cache_creation: { ephemeral_5m_input_tokens: 1000, ephemeral_1h_input_tokens: 2000 },
    server_tool_use: { web_search_requests: 2 },
  }
  const totals = await totalsOf(t, [apiMessage(text, { usage })])
  // $0.0045, $0.003 of reads, $0.00375 and $0.012 of writes, and two cents.
  assert.deepEqual([totals.inputTokens, totals.estimatedCost], [14_000, 0.04325])
})

for (const name of [
  'claude-sonnet-4-5[1m]',
  'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
  'my-deployment',
]) {
  test(`a call counts once though the totals call its model ${name}`, async (t) => {
    const totals = await totalsOf(t, [sdk.init(), sdk.answer(), sdk.result(name)])
    assert.deepEqual([totals.inputTokens, ...cost(totals)], [1000, 0.0045, 'estimated'])
    assert.deepEqual(Object.keys(totals.modelBreakdown), [MODEL])
  })
}

test("a model that the price list lacks gets the runtime's price, if that is its own", async (t) => {
  const model = 'claude-future-9'
  const run = (costBasis) => [
    sdk.init(),
    sdk.answer({ model }),
    sdk.result(model, { costUSD: 0.5, costBasis }),
  ]
  assert.deepEqual(cost(await totalsOf(t, run('list'))), [0.5, 'estimated'])
  assert.deepEqual(cost(await totalsOf(t, run('unknown'))), [null, 'unavailable'])
  const rates = { [model]: { input: 0.001, output: 0.01 } }
  assert.deepEqual(cost(await totalsOf(t, run('list'), { rates })), [0.002, 'estimated'])
})

test('totals that hold less than the calls are a mismatch', async (t) => {
  const { observer, record } = observe(t)
  record(sdk.init(), sdk.answer(), sdk.answer(), sdk.result())
  const [{ validation }] = (await closeAndReread(observer)).sessions
  assert.equal(validation.status, 'mismatch')
  assert.deepEqual(validation.differences[0], {
    model: MODEL,
    field: 'inputTokens',
    observed: 2000,
    reported: 1000,
  })
})

test('a stream of the API that breaks off makes the cost a lower bound', async (t) => {
  const begun = { type: 'message_start', message: apiMessage([], { stop_reason: null }) }
  assert.deepEqual(cost(await totalsOf(t, [begun, apiMessage(text)])), [0.0045, 'partial'])
})

test('a session of which nothing is understood gets a warning, and an unknown cost', async (t) => {
  const { observer, record, log } = observe(t)
  record({ type: 'response.completed', response: { usage: { input_tokens: 1000 } } })
  const { totals, warnings } = await closeAndReread(observer)
  assert.deepEqual(
    [...cost(totals), pluck(warnings, 'code')],
    [null, 'unavailable', ['session_not_understood']],
  )
  await assertFails(['summary', log, '--max-cost', '5'], 3, /the cost is unknown/)
})

test('so does one that has only answers without a type', async (t) => {
  const { observer, record } = observe(t)
  record({ object: 'chat.completion', usage: { prompt_tokens: 1000 } })
  assert.deepEqual(pluck((await observer.close()).warnings, 'code'), ['session_not_understood'])
})

test('a repeated failing command is a loop, and its secret is masked', async (t) => {
  const { observer, record, log } = observe(t)
  record({ role: 'user', content: 'Deploy.' })
  for (let attempt = 0; attempt < 5; attempt++) {
    const id = `call-${attempt}`
    record(apiMessage([{ type: 'tool_use', id, name: 'bash', input: { command: `deploy ${TOKEN}` } }]), {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: id, is_error: true, content: `Exit code 1\nbad ${TOKEN}` },
      ],
    })
  }
  const summary = await closeAndReread(observer)
  assert.deepEqual(pluck(summary.diagnostics, 'cause'), ['loop'])
  assert.ok(!(fs.readFileSync(log, 'utf8') + JSON.stringify(summary)).includes(TOKEN_BODY))
})

test('queries that run at once under one id keep their totals apart', async (t) => {
  const [first, second] = ['a', 'b'].map((id) =>
    [sdk.init(), sdk.answer(), sdk.result()].map((message) => Object.assign(message, { session_id: id })),
  )
  const totals = await totalsOf(t, [first[0], first[1], ...second, first[2]])
  assert.deepEqual([totals.inputTokens, ...cost(totals)], [2000, 0.009, 'estimated'])
})

for (const capture of ['standard', 'full']) {
  test(`secrets that span the lines of a patch are masked under ${capture} capture`, async (t) => {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 })
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).trim().split('\n')
    const structuredPatch = [
      { lines: [...key.map((line) => `-${line}`), '+gone'] },
      { lines: ['   - name: DB_PASSWORD', `     value: ${TOKEN_BODY}`, '-port: 1', '+port: 2'] },
    ]
    const { observer, record, log } = observe(t, { capture })
    record({ ...sdk.init(), type: 'user', subtype: undefined, tool_use_result: { structuredPatch } })
    await observer.close()
    const logged = fs.readFileSync(log, 'utf8')
    const leaked = [...key.slice(1, -1), TOKEN_BODY].filter((secret) => logged.includes(secret))
    assert.deepEqual([leaked, logged.includes('"+port: 2"')], [[], true])
  })
}
