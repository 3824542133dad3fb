// A build of two features over three sessions, and a browser that gives canned answers.

import { createSdkMcpServer, tool as mcpTool } from '@anthropic-ai/claude-agent-sdk'
import { z } from 'zod'
import { tool } from '../../examples/offline/claude/index.js'
import { bash } from './claude-kit.mjs'

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=='
const FEATURES = ['Add up the cart', 'Show the cart']
const TEST = `const assert = require('node:assert')
require('node:test')('adds up', () => assert.equal(require('./cart.js')([2, 3]), 5))
`

export const files = { 'app_spec.txt': 'A shopping cart.\n' }
export const prompts = ['Set the project up', 'Build the first feature', 'Build the second feature']

const line = (description, passes) =>
  JSON.stringify({ category: 'functional', description, steps: ['Try it'], passes })
const commit = (message) =>
  bash(`git add -A && git -c user.name=Coder -c user.email=coder@example.com commit -m "${message}"`)
const browser = (action, args) => tool(`mcp__puppeteer__puppeteer_${action}`, args)

export function scripts(workspace) {
  const read = (name) => tool('Read', { file_path: workspace.path(name) })
  const write = (name, content) => tool('Write', { file_path: workspace.path(name), content })
  const edit = (name, from, to) =>
    tool('Edit', { file_path: workspace.path(name), old_string: from, new_string: to })
  const pass = (feature) => edit('feature_list.json', line(feature, false), line(feature, true))
  // The observer reads the feature list five times a second, and should see each state of it.
  const afterTheListIsRead = { waitMs: 450 }
  const steps = [
    [
      { say: 'I will read the specification first.', tools: [read('app_spec.txt')] },
      {
        tools: [
          write('feature_list.json', `[\n${FEATURES.map((each) => line(each, false)).join(',\n')}\n]\n`),
        ],
      },
      { tools: [bash('git init')], ...afterTheListIsRead },
      { tools: [commit('Plan the features')] },
    ],
    [
      { tools: [read('feature_list.json')] },
      {
        tools: [
          write('cart.js', 'module.exports = (prices) => prices.length\n'),
          write('cart.test.js', TEST),
        ],
      },
      { tools: [bash('node --test')] },
      {
        say: 'It counts where it should add.',
        tools: [edit('cart.js', 'length', 'reduce((a, b) => a + b)')],
      },
      { tools: [bash('node --test')] },
      { tools: [pass(FEATURES[0])] },
      { tools: [commit('Add up the cart')], ...afterTheListIsRead },
    ],
    [
      { tools: [read('feature_list.json')] },
      { tools: [write('index.html', '<h1>Cart</h1>\n')] },
      { tools: [browser('navigate', { url: `file://${workspace.path('index.html')}` })] },
      { tools: [browser('screenshot', { name: 'cart' })] },
      { tools: [pass(FEATURES[1])] },
      { tools: [commit('Show the cart')], ...afterTheListIsRead },
    ],
  ]
  return Object.fromEntries(prompts.map((prompt, index) => [prompt, { prompt, steps: steps[index] }]))
}

/** The options that give one query its browser. */
export function withBrowser({ allowedTools }) {
  const tools = [
    mcpTool('puppeteer_navigate', 'Opens a page', { url: z.string() }, async ({ url }) => ({
      content: [{ type: 'text', text: `Navigated to ${url}` }],
    })),
    mcpTool('puppeteer_screenshot', 'Takes a picture', { name: z.string() }, async ({ name }) => ({
      content: [
        { type: 'text', text: `Screenshot '${name}' taken at 1x1` },
        { type: 'image', data: PIXEL, mimeType: 'image/png' },
      ],
    })),
  ]
  return {
    mcpServers: { puppeteer: createSdkMcpServer({ name: 'puppeteer', tools }) },
    allowedTools: [...allowedTools, 'mcp__puppeteer'],
  }
}
