// The console's own words, in the browser's language.

const LANGUAGES = ["en", "ja", "zh-TW"];
const WORDS = {
  conversation: ["Conversation", "会話", "對話"],
  new: ["New", "新規", "新對話"],
  export: ["Export", "書き出す", "匯出"],
  erase: ["Erase", "消去", "清除"],
  more: ["Details", "詳細", "詳情"],
  confirmErase: ["Erase {} for good?", "{} を完全に消去しますか？", "要永久清除 {} 嗎？"],
  message: ["Message", "メッセージ", "訊息"],
  readOnly: ["This chat can only be read here", "この会話はここでは閲覧のみです", "這個對話在這裡只能閱讀"],
  send: ["Send", "送信", "傳送"],
  thinking: ["Thinking…", "考え中…", "思考中…"],
  welcome: ["Say something, or try one of these.", "話しかけるか、次の例を試してください。", "說點什麼，或試試這些。"],
  ideas: [
    "Look right|Look down a little|What time is it?|/help",
    "右を向いて|少し下を向いて|今何時？|/help",
    "看右邊|往下看一點|現在幾點？|/help",
  ],
  earlier: ["Show earlier messages", "以前のメッセージを表示", "顯示較早的訊息"],
  unreachable: [
    "The bot did not answer. Is it still running?",
    "ボットから応答がありません。起動していますか？",
    "機器人沒有回應。它還在執行嗎？",
  ],
  noToken: [
    "Open the whole address that kubifuri printed: it carries the token.",
    "kubifuri が表示したアドレス全体を開いてください。トークンが含まれています。",
    "請開啟 kubifuri 顯示的完整網址，其中含有權杖。",
  ],
  model: ["Model", "モデル", "模型"],
  reflex: ["Reflex, no model", "反射（モデルなし）", "反射（未用模型）"],
  command: ["Command", "コマンド", "指令"],
  tokenCount: ["{} tokens", "{} トークン", "{} 個 token"],
  trace: ["What the model was sent", "モデルに送った内容", "送給模型的內容"],
  noTrace: [
    "There is no trace. It has expired or been erased, or TRACE_DAYS is 0.",
    "トレースがありません。期限切れか消去済み、または TRACE_DAYS が 0 です。",
    "沒有追蹤紀錄：已過期、已清除，或 TRACE_DAYS 為 0。",
  ],
  request: ["Request", "リクエスト", "請求"],
  response: ["Reply", "応答", "回應"],
  cost: ["Cost: about US${}", "費用：約 US${}", "費用：約 US${}"],
  costUnknown: ["Cost: unknown", "費用：不明", "費用：不明"],
  noSteps: ["No tool was used.", "ツールは使っていません。", "沒有使用工具。"],
  failed: ["Failed:", "失敗:", "失敗："],
  sources: ["Sources", "出典", "來源"],
  approval: ["Waiting for your approval ({})", "承認待ち（{}）", "等待核准（{}）"],
  approve: ["Approve", "承認", "核准"],
  deny: ["Deny", "却下", "拒絕"],
  task: ["Task:", "タスク:", "任務："],
  stop: ["Stop", "中止", "停止"],
  robot: ["Robot", "ロボット", "機器人"],
  online: ["online", "オンライン", "連線中"],
  offline: ["offline", "オフライン", "離線"],
  itsRight: ["its right", "ロボットの右", "它的右邊"],
  itsLeft: ["its left", "ロボットの左", "它的左邊"],
  pan: ["Pan", "パン", "水平"],
  tilt: ["Tilt", "チルト", "垂直"],
  pad: ["Turn the head; the arrow keys work too", "首を動かす（矢印キーも使えます）", "轉動頭部（也可用方向鍵）"],
  right: ["To its right", "ロボットの右へ", "往它的右邊"],
  left: ["To its left", "ロボットの左へ", "往它的左邊"],
  up: ["Up", "上へ", "往上"],
  down: ["Down", "下へ", "往下"],
  center: ["Straight ahead", "正面へ", "回正"],
  "upper right": ["Up, to its right", "ロボットの右上へ", "往它的右上"],
  "upper left": ["Up, to its left", "ロボットの左上へ", "往它的左上"],
  "lower right": ["Down, to its right", "ロボットの右下へ", "往它的右下"],
  "lower left": ["Down, to its left", "ロボットの左下へ", "往它的左下"],
  memory: ["Remembered", "覚えていること", "記得的事"],
  reminders: ["Reminders", "リマインダー", "提醒"],
  repeats: ["repeats {}", "繰り返し {}", "重複 {}"],
  routine: ["routine", "ルーティン", "例行工作"],
  tools: ["Self-built tools", "自作ツール", "自製工具"],
  shared: ["for everyone", "全員用", "所有人可用"],
  private: ["for owners", "オーナー用", "僅限擁有者"],
  none: ["Nothing yet.", "まだありません。", "目前沒有。"],
  usage: ["Owners' usage today", "オーナーの今日の利用量", "擁有者今日用量"],
  tokens: ["Tokens", "トークン", "Token"],
  searches: ["Searches", "検索", "搜尋"],
  features: ["Features", "機能", "功能"],
  on: ["On", "オン", "已開啟"],
  turnOn: ["Off: set {}", "オフ: {} を設定", "關閉：請設定 {}"],
  search: ["Search", "検索", "搜尋"],
  slack: ["Slack", "Slack", "Slack"],
  line: ["LINE", "LINE", "LINE"],
  wolfram: ["Wolfram|Alpha", "Wolfram|Alpha", "Wolfram|Alpha"],
  plugins: ["Plugins", "プラグイン", "外掛"],
  mcp: ["MCP", "MCP", "MCP"],
  workshop: ["Workshop", "ワークショップ", "工作坊"],
};

const spoken = navigator.languages.map((tag) => LANGUAGES.find((l) => l.slice(0, 2) === tag.slice(0, 2)));
const language = spoken.find(Boolean) ?? "en";

export function word(key, value = "") {
  return (WORDS[key]?.[LANGUAGES.indexOf(language)] ?? String(key)).replace("{}", () => value);
}

export const number = (value) => Number(value).toLocaleString(language);

export function moment(seconds, timeZone) {
  const style = { dateStyle: "medium", timeStyle: "short", timeZone };
  return `${new Date(seconds * 1000).toLocaleString(language, style)} (${timeZone})`;
}

export function translatePage() {
  document.documentElement.lang = language;
  for (const each of document.querySelectorAll("[data-text]")) each.textContent = word(each.dataset.text);
  for (const each of document.querySelectorAll("[data-label]")) each.ariaLabel = word(each.dataset.label);
}
