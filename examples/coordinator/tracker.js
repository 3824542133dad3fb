'use strict'

// A tiny MCP server on stdio, with one tool that looks up a ticket.

const { createInterface } = require('node:readline')

/** @type {Record<string, string>} */
const TICKETS = { 'CART-7': 'The total ignores quantities.' }

/** @type {Record<string, (params: any) => object>} */
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'tracker', version: '1.0.0' },
  }),
  'tools/list': () => ({
    tools: [
      {
        name: 'get_ticket',
        description: 'Reads a ticket.',
        inputSchema: { type: 'object', properties: { key: { type: 'string' } }, required: ['key'] },
      },
    ],
  }),
  'tools/call': ({ arguments: { key } }) => ({
    content: [{ type: 'text', text: TICKETS[key] ?? `There is no ticket ${key}.` }],
    isError: !(key in TICKETS),
  }),
}

createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line)
  if (id === undefined) return
  const answer = METHODS[method]
    ? { result: METHODS[method](params) }
    : { error: { code: -32601, message: `${method} is not supported` } }
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }))
})
