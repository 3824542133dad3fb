'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { receiver } = require('../support/receivers.js')
const { onRealSdk } = require('../support/sdk.js')

test("gen_ai.provider.name is not Copilot's for the real SDK on a provider of one's own", async (t) => {
  const server = await receiver(t)
  const scripts = { hello: { prompt: 'Hello', steps: [{ say: 'Hello.' }] } }
  const { observer, spawn } = await onRealSdk(t, { scripts, export: { otlp: server.url } })
  await (await spawn('Ripley')).sendAndWait({ prompt: 'Hello' })
  await observer.close()
  const spans = server.spans().filter(({ name }) => /^(chat|invoke_agent) /.test(name))
  assert.deepEqual(
    spans.map(({ attributes }) => attributes['gen_ai.provider.name']),
    ['openai', 'openai'],
  )
})
