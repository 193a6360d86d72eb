/** Images: checking them, and keeping them in IndexedDB, since they are too large for the storage that drafts use. */

import { isImage, type MessageItem } from "@alwith/api"
import { delMany, get, keys, set } from "idb-keyval"
import { newId } from "../ids"
import { t } from "./words"

export type Content = MessageItem["content"]
type Block = Content[number]

/** Content as it is stored: an image is only its key in IndexedDB. */
export type Packed = (Block | string)[]

const MAX_IMAGE_BYTES = 10 << 20
const DAY_MS = 86_400_000

/** The formats that every model takes, by how their files begin. */
const FORMATS = Object.entries({ png: /^.PNG/s, jpeg: /^\xff\xd8/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s })

const imageKeys = new WeakMap<Block, string>()

/** A file as an image for a prompt. If it cannot be one, the error says why, in words for the user. */
export async function readImage(file: File): Promise<Block> {
  if (!file.type.startsWith("image/")) throw new Error(t.notImage(file.name))
  if (file.size > MAX_IMAGE_BYTES) throw new Error(t.tooLarge(file.name))
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 12).arrayBuffer()))
  const format = FORMATS.find(([, pattern]) => pattern.test(start))?.[0]
  const bitmap = format && (await createImageBitmap(file).catch(() => null))
  if (!bitmap) throw new Error(t.unreadable(file.name))
  bitmap.close()
  return { type: "image", mimeType: `image/${format}`, data: await base64(file) }
}

function base64(file: File) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(String(reader.result).replace(/^.*?,/, ""))
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(file)
  })
}

export function pack(content: Packed): Packed {
  return content.map((block) => {
    if (typeof block === "string" || !isImage(block)) return block
    const known = imageKeys.get(block)
    if (known) return known
    const key = `image:${Date.now()}-${newId()}`
    imageKeys.set(block, key)
    // Without room it is still in this page's memory, and `unpack` says so if it is missed.
    set(key, block).catch(() => {})
    return key
  })
}

export function isLoaded(block: Packed[number]): block is Block {
  return typeof block !== "string"
}

/** The image under a key, unless the browser has lost it. */
export async function loadImage(key: string): Promise<Block | undefined> {
  const image = await get<Block>(key).catch(() => undefined)
  if (image) imageKeys.set(image, key)
  return image
}

/** The content is shorter than `packed` if an image is lost. */
export async function unpack(packed: Packed): Promise<Content> {
  const blocks = await Promise.all(packed.map((block) => (isLoaded(block) ? block : loadImage(block))))
  return blocks.filter((block) => block !== undefined)
}

/** Erases the images that nothing names any more. Another window may still name a recent one. */
export async function eraseUnusedImages() {
  const stored = [...Object.values(localStorage), ...Object.values(sessionStorage)].join()
  const isOld = (key: string) => Date.now() - Number(/^image:(\d+)/.exec(key)?.[1]) > DAY_MS
  await delMany((await keys()).map(String).filter((key) => isOld(key) && !stored.includes(key)))
}
