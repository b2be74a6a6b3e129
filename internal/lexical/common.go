package lexical

import "strings"

// commonWords are function words and the polite frame of a request, folded. A
// fleet of five cards is too small to learn from that they mean little. Those
// of other languages are listed only where English has no such word.
var commonWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		a about after all also am an and any are as at be because been before
		being between both but by can could d did do does doing don each for from
		get give had has have having he hello help her here hey hi him his how i
		if in into is it its just kindly know let like ll m may me might more most
		much must my myself need of on one onto or other our out over please
		provide re s shall she should so some such t tell than thank thanks that
		the their them then there these they this those through to too up us
		ve very via want was we were what when where whether which while who whom
		why will with within would you your yours

		au aux avec ce ces cette dans de des du en est et je la le les moi nous
		ou pour que qui sur un une vous
		auf bitte das dem den der ein eine einen fur ich ist mir und von zu
		al como con del el es esta este las los mi para por una y
		che da di il em na os um uma het een`) {
		set[word] = true
	}
	return set
}()
