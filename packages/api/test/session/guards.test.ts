/** Each type guard accepts its own member of a union and no other. */

import { expect, test } from "vitest"
import * as session from "../../src/session/index.js"

const members = {
  isText: { type: "text" },
  isImage: { type: "image" },
  isResourceLink: { type: "resource_link" },
  isEmbeddedResource: { type: "resource" },
  isContentEntry: { type: "content" },
  isDiffEntry: { type: "diff" },
  isPlanItems: { type: "items" },
  isPlanMarkdown: { type: "markdown" },
  isSelectOption: { type: "select" },
  isBooleanOption: { type: "boolean" },
  isToolCallSubject: { type: "tool_call" },
  isFormElicitation: { mode: "form" },
  isUrlElicitation: { mode: "url" },
}

test.each(Object.entries(members))("%s", (name, member) => {
  expect([...Object.values(members), null, undefined, "text", []].filter({ ...session }[name])).toEqual([member])
})

test("isGroupedSelect", () => {
  const values = [{ value: "a", name: "A" }]
  const groups = [{ groupId: "g", name: "G", options: values }]
  expect([[], values, groups].filter(session.isGroupedSelect)).toEqual([groups])
})
