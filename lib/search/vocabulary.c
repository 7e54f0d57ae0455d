#include "search/vocabulary.h"

#include <pthread.h>

#include "search/synonyms.h"

#define MAX_LEXEMES 4096
#define SLOTS       (2 * MAX_LEXEMES)

/* clang-format off */
static const struct {
    mce_word_class_t class;
    mce_action_kind_t action;
    const char *words;
} classes[] = {
    {MCE_WORD_ARTICLE, MCE_ACTION_UNKNOWN,
     "a an another her his its some that the their these this those your"},
    {MCE_WORD_PREPOSITION, MCE_ACTION_UNKNOWN,
     "about above across after against around as at before behind below "
     "between by during for from in inside into of on onto per since through "
     "to under until via with within without"},
    {MCE_WORD_QUESTION, MCE_ACTION_READ,
     "are did does has howmuch is was were what when where whether which "
     "whose why"},
    {MCE_WORD_QUESTION, MCE_ACTION_LIST,
     "howmany who"},
    {MCE_WORD_FILLER, MCE_ACTION_UNKNOWN,
     "actually again already also am and any anything anymore be because been "
     "being both but can certain could d do doesn don either else even ever "
     "given had have he here him how if isn it itself just ll m may might must "
     "need no not or particular please quite really right s she should so "
     "something specific specified still such t than them then there they "
     "too ve very want way we while will would yet you"},
    {MCE_WORD_WEAK, MCE_ACTION_UNKNOWN,
     "afternoon ago all api away back currently current detail different down "
     "each eight entire every existing few fifty five four friday fully "
     "hundred i info information last me mine monday more morning most much my "
     "myself new next nine now off old once one only other our out over own "
     "quickly recent safely same saturday seven six somebody someone soon "
     "sunday ten thirty three thursday today tomorrow tonight tuesday twenty "
     "two up wednesday whole yesterday"},

    {MCE_WORD_PLAIN_VERB, MCE_ACTION_LIST,
     "browse enumerate list"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_READ,
     "display fetch get giveme grab lookat obtain pullup read retrieve see "
     "show showme tellme view"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_CREATE,
     "add create define establish give insert make provision put setup spinup "
     "standup"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_UPDATE,
     "adjust alter amend change edit modify patch revise set update"},
    {MCE_WORD_PLAIN_VERB, MCE_ACTION_DELETE,
     "decommission delete destroy discard drop eliminate erase getrid remove "
     "takeaway teardown throwaway wipe"},

    {MCE_WORD_CONTENT, MCE_ACTION_LIST,
     "count discover filter lookfor query search"},
    {MCE_WORD_CONTENT, MCE_ACTION_READ,
     "aggregate analyze check compare describe detect download examine "
     "figureout find findout inspect peek "
     "locate lookup monitor preview recommend suggest tail"},
    {MCE_WORD_CONTENT, MCE_ACTION_CREATE,
     "allocate announce append attach book buy compose draw enroll expose "
     "generate grant invite onboard open place post produce propose publish "
     "purchase register reserve schedule send signup submit subscribe upload "
     "write"},
    {MCE_WORD_CONTENT, MCE_ACTION_UPDATE,
     "boost bump configure correct customize decrease demote downgrade enlarge "
     "extend fix grow increase lower mark move overwrite postpone promote "
     "pushback raise reassign reconfigure reduce relocate rename reorder "
     "replace reschedule resize rewrite scale shrink switch toggle turndown "
     "turnup tweak upgrade"},
    {MCE_WORD_CONTENT, MCE_ACTION_DELETE,
     "calloff cancel cleanup clear deregister detach disconnect dismiss evict "
     "expel expire flush forget freeup invalidate kick kickout kill leave lift "
     "offboard prune purge retire retract revoke takedown takeoff terminate "
     "throwout trash unassign unban unblock undo unfollow uninstall unlike "
     "unlink unpin unpublish unregister unsave unsend unshare unstar "
     "unsubscribe untag unwatch withdraw"},
    {MCE_WORD_CONTENT, MCE_ACTION_OTHER,
     "abort accept acknowledge activate answer apply approve archive ask "
     "assign authorize backup ban block calculate clone close confirm connect "
     "convert copy deactivate decline deny deploy dial disable duplicate "
     "enable escalate execute finalize finish follow freeze halt handin "
     "handover hangup hide impersonate install invoke join kickoff launch lock "
     "login logout merge migrate mute notify pause pay poweroff poweron "
     "prevent protect react reactivate reboot recover redeploy redo refresh "
     "regenerate reject remind renew reopen reply reprocess rerun resend reset "
     "resolve respond restart restore restrict resume retry revert rollback "
     "rotate run save share shutdown signin signout skip snooze start stop "
     "suspend sync tell transcribe translate trigger turnoff turnon unarchive "
     "undelete unlock unmute unpause validate verify workout"},
};

static const char light_verbs[] =
    "book bring build cut file fire free go hand hook issue keep leave let "
    "log open place point raise save store take throw turn use work write";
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

static bool
has_synonym(const mce_lexeme_t *from, const mce_lexeme_t *to)
{
    for (size_t i = 0; i < from->synonym_count; i++) {
        if (&lexemes[from->synonyms[i].index] == to) {
            return true;
        }
    }

    return false;
}

static void
add_synonyms(mce_lexeme_t *from, mce_str_t words, bool same)
{
    for (mce_lexeme_t *to; (to = next_lexeme(&words)) != NULL;) {
        if (to != from && !has_synonym(from, to)
            && from->synonym_count < MCE_MAX_SYNONYMS)
        {
            from->synonyms[from->synonym_count].index = to - lexemes;
            from->synonyms[from->synonym_count++].same = same;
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

    for (mce_str_t words = mce_str(light_verbs);
         (lexeme = next_lexeme(&words)) != NULL;)
    {
        lexeme->light = true;
    }

    for (size_t i = 0; mce_synonyms[i] != NULL; i++) {
        mce_str_t line = mce_str(mce_synonyms[i]);
        size_t arrow = mce_str_find_char(line, '>');
        bool same = arrow == MCE_NOT_FOUND;
        mce_str_t left = mce_str_slice(line, 0, arrow);
        mce_str_t right = same ? line : mce_str_slice(line, arrow, line.len);

        while ((lexeme = next_lexeme(&left)) != NULL) {
            add_synonyms(lexeme, right, same);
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
