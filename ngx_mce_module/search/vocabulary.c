/* A phrase is written as one word, which is how a query joins its own. */

#include "search/vocabulary.h"

#include <pthread.h>

#define MAX_LEXEMES 2048
#define SLOTS       (2 * MAX_LEXEMES)

#define SAME_PERCENT    90
#define RELATED_PERCENT 60

/* clang-format off */
static const struct {
    mce_word_class_t class;
    mce_action_kind_t action;
    const char *words;
} classes[] = {
    {MCE_WORD_ARTICLE, MCE_ACTION_UNKNOWN,
     "a an another her his its some that the their these this those your"},
    {MCE_WORD_PREPOSITION, MCE_ACTION_UNKNOWN,
     "about across as at between by for from in inside into of on onto per "
     "through to under via with within"},
    {MCE_WORD_QUESTION, MCE_ACTION_READ,
     "are did does has howmany howmuch is was were what when where whether "
     "which who whose why"},
    {MCE_WORD_FILLER, MCE_ACTION_UNKNOWN,
     "already also am and any been but can certain could do given have how if "
     "it just need not or particular please right s should so something "
     "specific specified still t than them then there they want way we will "
     "would you"},
    {MCE_WORD_WEAK, MCE_ACTION_UNKNOWN,
     "all api away back current detail different down each entire every "
     "existing i info information me mine my myself new now off old one our "
     "out over own recent someone somebody up whole"},

    {MCE_WORD_PLAIN_VERB, MCE_ACTION_LIST, "browse enumerate list"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_READ,
     "display fetch get giveme obtain pullup read retrieve see show showme "
     "tellme view"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_CREATE,
     "add create insert make provision setup spinup"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_UPDATE,
     "adjust alter amend change edit modify patch set update"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_DELETE,
     "delete destroy discard drop erase getrid remove teardown throwaway wipe"},

    {MCE_WORD_CONTENT, MCE_ACTION_LIST, "count filter lookfor query search"},
    {MCE_WORD_CONTENT, MCE_ACTION_READ,
     "check compare describe download find findout inspect lookup monitor "
     "preview tail"},
    {MCE_WORD_CONTENT, MCE_ACTION_CREATE,
     "attach book buy generate give grant invite open place post publish "
     "purchase put register schedule send signup submit upload write"},
    {MCE_WORD_CONTENT, MCE_ACTION_UPDATE,
     "configure correct decrease extend increase lower mark move overwrite "
     "raise reassign reduce rename replace reschedule resize scale switch"},
    {MCE_WORD_CONTENT, MCE_ACTION_DELETE,
     "cancel cleanup clear detach disconnect expire kick kill leave lift prune "
     "purge revoke takeoff terminate trash unassign unban unblock undo "
     "unfollow uninstall unlink unpin unregister unstar unsubscribe withdraw"},
    {MCE_WORD_CONTENT, MCE_ACTION_OTHER,
     "accept activate approve archive assign ban close deactivate disable "
     "enable execute join launch login logout merge mute pause poweroff "
     "poweron reboot reject reset restart restore resume retry rollback run "
     "shutdown signin signout start stop suspend trigger turnoff turnon"},
};

/*
 * Words of one line mean the same.  With ">", those on the left suggest those
 * on the right, and not the reverse.
 */
static const char *const synonyms[] = {
    /* Actions. */
    "search find lookup lookfor", "search find > query filter",
    "delete remove", "update edit modify", "create add",
    "destroy discard drop erase getrid wipe trash purge > delete remove",
    "clear cleanup > delete prune purge remove reset",
    "kick expel evict > remove delete", "kill > delete terminate stop",
    "terminate abort halt > cancel stop end delete",
    "stop end > cancel terminate expire", "cancel > void stop delete revoke",
    "remove > detach disconnect revoke unassign",
    "shutdown poweroff turnoff > stop shutdown poweroff",
    "launch boot begin kickoff poweron spinup > start run create",
    "restart reboot", "rerun retry redo resend redeliver",
    "pause suspend", "freeze hold > pause suspend", "resume unpause continue",
    "run execute exec", "trigger invoke kickoff > run execute dispatch",
    "enable activate turnon switchon", "disable deactivate turnoff switchoff",
    "approve accept", "reject decline deny refuse", "confirm verify validate",
    "block ban", "unblock unban lift", "mute silence snooze suppress",
    "attach connect link", "detach disconnect unlink",
    "copy clone duplicate", "move transfer handover", "import migrate",
    "export download", "upload > push put attach", "attach > upload",
    "send > post create", "reply respond answer", "reply > comment",
    "grant give > add assign", "invite invitation", "invite > add",
    "subscribe subscription", "follow watch > subscribe",
    "register signup enroll", "signup > user account",
    "start begin > create",
    "activate close deactivate disable enable reopen > update",
    "assign mute rename > update",
    "open > add create", "account > user",
    "login signin logon", "login signin > auth session",
    "logout signout logoff", "authenticate auth authentication",
    "revert rollback undo", "recover undelete restore",
    "rotate regenerate renew refresh reset", "sync synchronize",
    "rename > name update", "resize scale", "compare diff difference",
    "describe detail > inspect info", "buy purchase order",
    "complete finish done", "close resolve", "close reopen > state status",
    "suggest recommend recommendation", "react reaction",
    "like favorite favourite bookmark > save star favorite",
    "forecast predict prediction", "translate translation",
    "transcribe transcript transcription", "analyze analyse analysis",
    "calculate compute estimate", "count total howmany", "tail > log",
    "listen > play", "play playback player",

    /* People and access. */
    "my mine myself i me our own > my me current authenticated self",
    "someone somebody person people everyone anyone > user member person",
    "person people", "teammate colleague coworker > user member person",
    "who > user member", "user > member account person profile",
    "member > user membership participant collaborator",
    "employee staff worker", "customer client", "buyer shopper > customer",
    "vendor supplier", "organization organisation org",
    "company workspace tenant > organization org team workspace",
    "team group", "admin administrator",
    "permission privilege access", "access > collaborator member role",
    "password credential", "token > key", "secret > credential",
    "mfa 2fa otp totp twofactor", "nickname nick", "username handle",
    "online > presence status", "email mail",

    /* Talk. */
    "message msg", "sms text dm chat > message", "dm directmessage im",
    "channel conversation room", "chat > conversation channel",
    "comment note remark", "notification notify", "alert alarm",
    "reminder remind", "meeting appointment > event meeting booking",
    "booking reservation", "later > schedule", "phone telephone",
    "emoji emoticon", "webhook hook callback", "community > guild group",

    /* Things. */
    "picture photo image pic", "avatar icon > photo image picture",
    "song tune > track", "music > track playback audio",
    "band singer musician > artist", "movie film", "podcast > show episode",
    "sound voice speech > audio", "document doc", "document attachment > file",
    "file > content attachment asset", "folder directory dir",
    "zip tarball > archive", "url link", "link > permalink",
    "label tag", "category genre", "product item", "article post",
    "location place address", "region zone datacenter", "country > market",
    "deadline due", "hour minute > time", "task todo", "task > job",
    "bug ticket > issue", "issue > ticket", "repository repo",
    "pr > pull pullrequest mergerequest", "pullrequest mergerequest",
    "ci pipeline > workflow pipeline action build",
    "version revision", "snippet > gist",

    /* Money. */
    "payment > charge", "pay charge > payment", "invoice bill",
    "moneyback reimburse > refund", "money fund credit > balance",
    "chargeback > dispute", "discount coupon voucher", "promo promotion",
    "price cost pricing", "spend cost > billing usage", "cart basket",
    "stock inventory", "shipment shipping delivery", "currency exchange",
    "withdraw > payout",

    /* Machines. */
    "vm virtualmachine machine instance", "server host > instance node machine",
    "vm machine server > droplet guild",
    "database db", "disk volume drive", "disk > storage", "bucket > storage",
    "backup snapshot", "certificate cert", "ssl tls > certificate",
    "dns > domain record zone", "lb loadbalancer", "kubernetes k8s",
    "firewall securitygroup", "application app",
    "environment env", "variable var", "parameter param",
    "configuration config setting", "preference pref > setting config",
    "statistic stat metric", "cpu memory ram > stat metric usage",
    "usage consumption", "use > usage", "quota limit",
    "history > log event list", "output > log", "activity > event",
    "health > status ping ready", "status state", "error failure fail",
    "latest newest", "last recent newest > latest recent",
    "popular best > top", "similar related", "next upcoming",
    "multiple several many bulk batch", "all every entire whole",
    "shell command terminal > exec", "unused > prune", "spec specification",
    "identifier id", "info information detail", "weather > forecast",
};
/* clang-format on */

/* Filled once.  A slot holds an index; the first entry is the unknown word. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static mce_lexeme_t lexemes[MAX_LEXEMES];
static uint16_t slots[SLOTS];
static size_t lexeme_count = 1;

static uint16_t *
find_slot(const mce_word_t *stem)
{
    size_t i = mce_word_hash(stem) % SLOTS;

    while (slots[i] != 0 && !mce_word_eq(&lexemes[slots[i]].stem, stem)) {
        i = (i + 1) % SLOTS;
    }

    return &slots[i];
}

static mce_lexeme_t *
next_lexeme(mce_str_t *rest)
{
    mce_word_t word;

    if (!mce_words_next(rest, &word) || lexeme_count == MAX_LEXEMES) {
        return NULL;
    }

    mce_word_t stem = mce_word_stem(word);
    uint16_t *slot = find_slot(&stem);

    if (*slot == 0) {
        *slot = (uint16_t) lexeme_count++;
        lexemes[*slot].stem = stem;
    }

    return &lexemes[*slot];
}

static void
add_synonyms(mce_lexeme_t *from, mce_str_t words, uint8_t percent)
{
    for (mce_lexeme_t *to; (to = next_lexeme(&words)) != NULL;) {
        if (to != from && from->synonym_count < MCE_MAX_SYNONYMS) {
            from->synonyms[from->synonym_count].index = to - lexemes;
            from->synonyms[from->synonym_count++].percent = percent;
        }
    }
}

static void
fill_table(void)
{
    mce_lexeme_t *lexeme;

    for (size_t i = 0; i < MCE_COUNT(classes); i++) {
        mce_str_t words = mce_str(classes[i].words);

        while ((lexeme = next_lexeme(&words)) != NULL) {
            lexeme->class = classes[i].class;
            lexeme->action = classes[i].action;
        }
    }

    for (size_t i = 0; i < MCE_COUNT(synonyms); i++) {
        mce_str_t line = mce_str(synonyms[i]);
        size_t arrow = mce_str_find_char(line, '>');
        bool same = arrow == MCE_NOT_FOUND;
        mce_str_t left = mce_str_slice(line, 0, arrow);
        mce_str_t right = same ? line : mce_str_slice(line, arrow, line.len);

        while ((lexeme = next_lexeme(&left)) != NULL) {
            add_synonyms(lexeme, right, same ? SAME_PERCENT : RELATED_PERCENT);
        }
    }
}

const mce_lexeme_t *
mce_vocabulary_find(const mce_word_t *stem)
{
    pthread_once(&once, fill_table);

    return &lexemes[*find_slot(stem)];
}

const mce_lexeme_t *
mce_vocabulary_at(size_t index)
{
    pthread_once(&once, fill_table);

    return index < lexeme_count ? &lexemes[index] : NULL;
}
